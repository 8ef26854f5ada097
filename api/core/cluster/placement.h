/* Finds a node for a call that makes sandboxes. The node that is chosen has the last word. */
#pragma once

#include "api/core/call.h"

/* As a cluster's route. It works out what the call needs, unless that has been noted. */
bool placement_take(struct call *call);
void placement_note_wish(struct call *call, const struct wish *wish);

/* For a call that waits to be routed. The second ends that: it is carried out unless take takes it.
 */
void placement_hold_body(struct call *call);
void placement_go_on(struct call *call, bool (*take)(struct call *call));
