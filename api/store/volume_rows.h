#pragma once

#include "api/store/store.h"

#include "api/model/objects/rows.h"

int volume_rows_insert(struct store *store, const struct volume_row *row, struct error *err);
int volume_rows_delete(struct store *store, const char *id, struct error *err);
/* These two pass over the build cache. */
int volume_rows_find(struct store *store, int64_t account, const char *id_or_name,
		     struct volume_row *row, struct error *err);
int volume_rows_list(struct store *store, int64_t account, struct page *page, struct error *err);
int64_t volume_rows_count(struct store *store, int64_t account, struct error *err);
int volume_rows_find_cache(struct store *store, int64_t account, struct volume_row *row,
			   struct error *err);
int64_t volume_rows_have(struct store *store, const char *id, struct error *err);
/* The sandboxes that have it, as the API's "usedBy". */
json_t *volume_rows_users(struct store *store, int64_t account, const char *id, struct error *err);
