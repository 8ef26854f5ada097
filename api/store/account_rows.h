#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

/* Gives it its ids. */
int account_rows_insert(struct store *store, struct account_row *row, struct error *err);
/* Stores the second group of fields. */
int account_rows_update(struct store *store, const struct account_row *row, struct error *err);
int account_rows_get(struct store *store, int64_t serial, struct account_row *row,
		     struct error *err);
int account_rows_find(struct store *store, const char *id_or_name, struct account_row *row,
		      struct error *err);
int account_rows_by_code(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			 struct account_row *row, struct error *err);
int account_rows_list(struct store *store, struct page *page, struct error *err);
/* The number of the first open one but that, 0 if there is none, or -1. */
int64_t account_rows_first_operator(struct store *store, int64_t but, struct error *err);

/* These remove its keys, hosted ports and share codes. The janitor sees to the rest. */
int account_rows_close(struct store *store, int64_t serial, uint64_t now_ns,
		       const uint8_t code_hash[SECRET_HASH_SIZE], struct error *err);
int account_rows_erase(struct store *store, int64_t serial, struct error *err);
int account_rows_reopen(struct store *store, int64_t serial, struct error *err);

/* Fills the first four. */
int account_rows_read_use(struct store *store, int64_t serial, uint64_t used[QUOTA_KINDS],
			  struct error *err);
/* A record of the sandboxes and snapshots that its settings for retention are about. */
json_t *account_rows_count_kept(struct store *store, int64_t serial, struct error *err);
