#pragma once

#include "api/model/objects/caller.h"
#include "api/store/store.h"

/* They all have the first one's spec. For within a transaction. */
int sandbox_rows_insert(struct store *store, const struct sandbox_row *rows, unsigned count,
			struct error *err);
/*
 * The next four fail with FAULT_PASSING if another node has taken the sandbox over since the row
 * was read.
 */

/* Stores its walls, its expiry and its port. */
int sandbox_rows_update(struct store *store, const struct sandbox_row *row, struct error *err);
/* The same with its state, which it has had since then. One that is being deleted gives up its
 * name. */
int sandbox_rows_set_state(struct store *store, const struct sandbox_row *row, uint64_t since_ns,
			   struct error *err);
int sandbox_rows_set_spec(struct store *store, const struct sandbox_row *row,
			  const struct sandbox_spec *spec, struct error *err);
int sandbox_rows_set_moving(struct store *store, const struct sandbox_row *row, struct error *err);

int sandbox_rows_delete(struct store *store, const char *id, struct error *err);
/* Marks another node's as being deleted, within a transaction. Gives whether it was there. */
int sandbox_rows_condemn(struct store *store, const struct sandbox_row *row, struct error *err);

/* Whichever account it belongs to, and also one that is being deleted. The others hide those. */
int sandbox_rows_get_any(struct store *store, const char *id, struct sandbox_row *row,
			 struct error *err);
int sandbox_rows_get(struct store *store, const char *id, struct sandbox_row *row,
		     struct error *err);
int sandbox_rows_find(struct store *store, int64_t account, const char *id_or_name,
		      struct sandbox_row *row, struct error *err);
/* A row in a list. Reading it whole takes far longer than finding it. */
struct listed_sandbox {
	const char *id, *node;
	struct buffer stamp; /* another whenever the row has changed in more than its secrets */
	void *query;
};

void sandbox_rows_read_listed(const struct listed_sandbox *listed, struct sandbox_row *row);
/*
 * The page's to_json gets a struct listed_sandbox. labels is a JSON array of [name, value or null
 * for any], which all must match.
 */
int sandbox_rows_list(struct store *store, int64_t account, const char *labels, struct reach reach,
		      struct page *page, struct error *err);

/* On all nodes. */
int64_t sandbox_rows_count_up(struct store *store, int64_t account, struct error *err);

/* These give arrays of ids. The first has this node's rows, of an account or with 0 of all. */
json_t *sandbox_rows_ids(struct store *store, int64_t account, struct error *err);
/* This node's that must be in its memory. */
json_t *sandbox_rows_in_use(struct store *store, struct error *err);
/* This node's, and those of nodes that are lost or gone. */
json_t *sandbox_rows_moving(struct store *store, struct error *err);
/* Each mark has Idempotency-Keys of its own, so that nobody is handed what another has made. */
json_t *sandbox_rows_of_request(struct store *store, int64_t account, const char *mark,
				const char *key, struct error *err);
/* Records with the id, name and stateReason of those that have an environment. */
json_t *sandbox_rows_with_environment(struct store *store, int64_t account, const char *id,
				      struct error *err);
