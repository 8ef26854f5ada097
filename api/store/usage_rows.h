/* What each account's sandboxes were given, and for how long. */
#pragma once

#include "api/store/audit_rows.h"

/* Adds a record for the state that the sandbox is stored with, and is about to leave. */
int usage_rows_end_state(struct store *store, const char *sandbox_id, uint64_t now_ns,
			 struct error *err);
/* Now and then, and at the end, so that the next daemon knows when this one stopped. */
void usage_rows_note_alive(struct store *store);
/* For a sandbox that is stored as running or paused, and has had no monitor since then. */
int usage_rows_note_downtime(struct store *store, const char *sandbox_id, struct error *err);

int usage_rows_list(struct store *store, int64_t account, struct period period, struct page *page,
		    struct error *err);
/* A record of sums, with the states that sandboxes are in now. */
json_t *usage_rows_total(struct store *store, int64_t account, struct period period,
			 struct error *err);
/* Records with the name of one of the node's metrics, a state or null, and a value. */
json_t *usage_rows_of_node(struct store *store, struct error *err);
