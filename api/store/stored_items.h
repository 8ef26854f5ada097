/* All that an account keeps in the storage, as records like the API's StoredItem. */
#pragma once

#include "api/store/store.h"

json_t *stored_items_list(struct store *store, int64_t account, struct error *err);
/* Its sandboxes that have been stopped or crashed since that time or longer. */
json_t *stored_items_stopped(struct store *store, int64_t account, uint64_t since_ns,
			     struct error *err);
