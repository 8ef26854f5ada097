/* What is not as its account or its environment asks. */
#pragma once

#include "api/store/store.h"

enum leftover {
	ACCOUNTS_TO_ERASE,
	SANDBOXES_TO_DELETE,
	SANDBOXES_TO_STOP,
	SNAPSHOTS_TO_DELETE,
	SHARES_TO_DELETE,
	IMAGES_TO_DELETE,
	VOLUMES_TO_DELETE,
	SANDBOXES_OVERDUE,
	SNAPSHOTS_TO_RENEW,
	SANDBOXES_TO_RENEW,
	LEFTOVER_KINDS,
};

/* Their ids. An account that was closed by that time can no longer be reopened. */
json_t *leftovers_find(struct store *store, enum leftover kind, uint64_t closed_by_ns,
		       uint64_t now_ns, struct error *err);
