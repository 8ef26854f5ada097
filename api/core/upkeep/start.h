#pragma once

#include "api/core/core.h"

/* For a core whose first group of members is set. */
void core_prepare(struct core *core);
/* After that, takes up what the last daemon left. */
int core_start(struct core *core, const uint8_t owner_key_hash[SECRET_HASH_SIZE],
	       struct error *err);
/* Saves every sandbox, or leaves it to the next daemon as it is. */
void core_stop(struct core *core, bool leaves_sandboxes_running);
/* Whenever no job runs. It ends the loop once a stop is complete. */
void core_note_idle(void *context);
/* After the loop. */
void core_finish(struct core *core);
