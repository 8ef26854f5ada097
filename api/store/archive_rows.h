/*
 * Which node has the newest copy of each folder, and what the bucket has of it. That node alone may
 * change it, after raising its version. Another can take its place only once that is uploaded.
 */
#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

struct archive_row {
	char id[MACHINE_ID_SIZE];
	char parent[32]; /* one of the PATH_ constants */
	int64_t account;
	char node[MACHINE_ID_SIZE]; /* empty if that has been removed */
	int64_t version, uploaded_version;
	uint64_t uploaded_ns;
	int64_t manifest; /* 0: the bucket has nothing */
	bool drops_memory;
};

static inline bool archive_is_uploaded(const struct archive_row *row)
{
	return row->version == row->uploaded_version;
}

/* For a folder that this node has made. On one machine this and archive_rows_forget do nothing. */
int archive_rows_add(struct store *store, const char *parent, const char *id, int64_t account,
		     struct error *err);
/* One that belongs to nothing lasts this long from now. */
int archive_rows_keep(struct store *store, const char *id, uint64_t ms, struct error *err);
int archive_rows_get(struct store *store, const char *id, struct archive_row *row,
		     struct error *err);
/* Makes it this node's and raises its version. Gives 0 if it is no longer as the row has it. */
int archive_rows_claim(struct store *store, const struct archive_row *row, struct error *err);
/* Has the bucket lose what it has of one that this node has claimed. */
int archive_rows_forget(struct store *store, const char *id, struct error *err);
/* Gives a sandbox that is at rest and uploaded to a node. Gives 0 if it is no longer as the row has
 * it. */
int archive_rows_hand_over(struct store *store, const struct sandbox_row *row, const char *node,
			   struct error *err);
/* The ids of some of this node's, those that somebody waits for first. */
json_t *archive_rows_to_upload(struct store *store, struct error *err);
/* For those of the ids that have one, an object of their "node", "version" and "isUploaded". */
json_t *archive_rows_describe(struct store *store, const json_t *ids, struct error *err);
/* An object with the bytes, by id, of each that the bucket has of an account. */
json_t *archive_rows_sizes(struct store *store, int64_t account, struct error *err);
/* Whether the bucket, or some node, still has anything that the account has deleted. */
int64_t archive_rows_owe_deletion(struct store *store, int64_t account, struct error *err);

/* The rest are for a store that is borrowed. files is as folder_scan gives it. */

/* Keeps the chunks from being collected. Gives the manifest's number. */
int64_t manifest_rows_begin(struct store *store, const struct archive_row *row, const json_t *files,
			    struct error *err);
/* Keeps them for another minute, even if the folder is deleted. Gives 0 if it has no use any more.
 */
int manifest_rows_go_on(struct store *store, int64_t manifest, struct error *err);
int manifest_rows_stop_sending(struct store *store, int64_t manifest, struct error *err);
json_t *manifest_rows_files(struct store *store, int64_t manifest, struct error *err);
/* Its objects by their chunks' names: all, or only those that are still to be sent. */
json_t *manifest_rows_objects(struct store *store, int64_t manifest, bool only_lacking,
			      struct error *err);
/* Gives 0 if the folder has been changed or deleted since the beginning. */
int manifest_rows_finish(struct store *store, const struct archive_row *row, int64_t manifest,
			 struct error *err);

int garbage_rows_ask_for_search(struct store *store, struct error *err);
/* Drops what nothing needs, unless another node has since. Gives 1 if that is still to be done. */
int garbage_rows_search(struct store *store, struct error *err);
/* Gives the names of some objects that are due to be deleted. */
json_t *garbage_rows_collect(struct store *store, struct error *err);
int garbage_rows_note_deleted(struct store *store, const json_t *objects, struct error *err);
