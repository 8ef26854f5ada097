#pragma once

#include "api/model/objects/rows.h"
#include "api/store/store.h"

/* Inserts or replaces. */
int port_rows_put(struct store *store, const struct port_row *row, struct error *err);
int port_rows_delete(struct store *store, const char *label, struct error *err);
/* Those that the sandbox has hosted by itself. Gives their number, or -1. */
int port_rows_delete_from_inside(struct store *store, const char *sandbox_id, struct error *err);
/* By port. Those of a sandbox, or with NULL of an account, or with 0 too of the node. */
int port_rows_list(struct store *store, const char *sandbox_id, int64_t account,
		   struct port_list *list, struct error *err);
int port_rows_find(struct store *store, const char *label, struct port_row *row, struct error *err);
