/* Making sandboxes for E2B's clients, and changing their states. E2B's "paused" is our "stopped".
 */
#pragma once

#include "api/front/e2b/request.h"

/* For a request to a sandbox's services: whether that runs, or has been resumed by this use. */
bool sandboxes_reach(struct request *request);
bool sandboxes_is_up(const json_t *sandbox);
/* The fields that E2B has in a list. note may be NULL. */
json_t *sandboxes_to_listed(const json_t *sandbox, const json_t *note);
