#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

/* Takes the place of one of the same name. */
int image_rows_put(struct store *store, const struct image_row *row, struct error *err);
int image_rows_delete(struct store *store, const char *id, struct error *err);
int image_rows_find(struct store *store, int64_t account, const char *name, struct image_row *row,
		    struct error *err);
int image_rows_list(struct store *store, int64_t account, struct page *page, struct error *err);
int64_t image_rows_have(struct store *store, const char *id, struct error *err);
