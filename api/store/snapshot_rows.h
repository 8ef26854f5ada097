#pragma once

#include "api/model/objects/caller.h"
#include "api/store/store.h"

/* For within a transaction, as share_rows_put is. */
int snapshot_rows_insert(struct store *store, const struct snapshot_row *row, struct error *err);
/* Stores its spec, and whether it has memory. */
int snapshot_rows_update(struct store *store, const struct snapshot_row *row, struct error *err);
int snapshot_rows_delete(struct store *store, const char *id, struct error *err);
/* Has the janitor delete all that the account has now. */
int snapshot_rows_discard_all(struct store *store, int64_t account, struct error *err);

int snapshot_rows_find(struct store *store, int64_t account, const char *id_or_name,
		       struct snapshot_row *row, struct error *err);
/* Whichever account it belongs to. */
int snapshot_rows_get(struct store *store, const char *id, struct snapshot_row *row,
		      struct error *err);
/* sandbox_id may be NULL. */
int snapshot_rows_list(struct store *store, int64_t account, const char *sandbox_id,
		       struct reach reach, struct page *page, struct error *err);
/* The ids of a sandbox's automatic ones that are not among its newest few. */
json_t *snapshot_rows_surplus(struct store *store, const char *sandbox_id, uint64_t kept,
			      struct error *err);
json_t *snapshot_rows_with_memory(struct store *store, struct error *err);
/* Records with the id, name and isStale of those that have an environment. */
json_t *snapshot_rows_with_environment(struct store *store, int64_t account, const char *id,
				       struct error *err);
/* Whether a snapshot or a share has the folder. */
int64_t snapshot_rows_have_folder(struct store *store, const char *id, struct error *err);

/*
 * A share is a scrubbed copy of a named snapshot's disk, in a folder among the snapshots, that
 * anybody with its code can start from. It takes the place of the snapshot's last one. This gives
 * 0 if the snapshot or its account has gone.
 */
int share_rows_put(struct store *store, const char *id, const char *snapshot_id,
		   const uint8_t hash[SECRET_HASH_SIZE], const struct sandbox_spec *spec,
		   struct error *err);
/* Sets the row's spec, and its snapshot_id to the share's id. */
int share_rows_by_code(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
		       struct sandbox_row *row, struct error *err);
int share_rows_of_snapshot(struct store *store, const char *snapshot_id, char id[MACHINE_ID_SIZE],
			   struct error *err);
int share_rows_delete(struct store *store, const char *id, struct error *err);
