/* A front's own records, as api/store/note_rows.h has them. An account of 0 finds anybody's. */
#pragma once

#include "api/base/waiter.h"
#include "api/core/core.h"

json_t *notes_get(struct core *core, int64_t account, const char *kind, const char *name);
int notes_put(struct core *core, int64_t account, const char *kind, const char *name,
	      const char *sandbox_id, const json_t *body, struct error *err);
json_t *notes_list(struct core *core, int64_t account, const char *kind, struct error *err);
/* waiter is told once they would survive a power cut. */
void notes_await(struct core *core, struct waiter *waiter);
