#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

/* Gives it its id, and drops those that expired before it was made. */
int pass_rows_insert(struct store *store, struct pass_row *row,
		     const uint8_t hash[SECRET_HASH_SIZE], struct error *err);
/* Stores its kind and its peer, with a new secret. */
int pass_rows_update(struct store *store, const struct pass_row *row,
		     const uint8_t hash[SECRET_HASH_SIZE], struct error *err);
/* Its shells are then to be hung up. */
int pass_rows_delete(struct store *store, const char *id, struct error *err);
int pass_rows_by_hash(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
		      struct pass_row *row, struct error *err);
int pass_rows_get(struct store *store, const char *id, struct pass_row *row, struct error *err);
/* With like's sandbox; or if it has none, the sign-ins of its key. */
int pass_rows_list(struct store *store, const struct pass_row *like, uint64_t now_ns,
		   struct page *page, struct error *err);
int64_t pass_rows_count(struct store *store, const char *key_id, uint64_t now_ns,
			struct error *err);
