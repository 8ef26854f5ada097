#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

/* Inserts it, or stores its version and content. */
int environment_rows_put(struct store *store, const struct environment_row *row, struct error *err);
/* Its snapshots are then to go without it. */
int environment_rows_delete(struct store *store, const struct environment_row *row,
			    struct error *err);
int environment_rows_find(struct store *store, int64_t account, const char *id_or_name,
			  struct environment_row *row, struct error *err);
/* ids is NULL, or a list of those to give. */
int environment_rows_list(struct store *store, int64_t account, const char *ids, struct page *page,
			  struct error *err);
int64_t environment_rows_count(struct store *store, int64_t account, struct error *err);
/* A string, or null. */
json_t *environment_rows_name(struct store *store, const char *id);
/*
 * Records with an id, a name and what is "sealed", for each environment, and with no id for each
 * webhook's secret. Those that are not among the ids have no name.
 */
json_t *environment_rows_sealed(struct store *store, int64_t account, const char *ids,
				struct error *err);

/* An upgrade is the wish that an environment's sandboxes and snapshots have its present version. */
int upgrade_rows_put(struct store *store, const struct environment_row *row, struct error *err);
/* The version that is wished for, or 0. */
int64_t upgrade_rows_version(struct store *store, const char *environment_id, struct error *err);
/* Drops those that have been carried out. */
int upgrade_rows_tidy(struct store *store, struct error *err);
/* What only a lost node has does not count. It is upgraded when that is back. */
int64_t upgrade_rows_count_outdated(struct store *store, const char *environment_id,
				    struct error *err);
