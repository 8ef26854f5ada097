/* The volumes that a start message names, each on a drive of its own. */
#pragma once

#include "lib/proto/wire.h"

/* Repeating it is harmless. */
int volumes_mount(const struct wire_frame *start, struct error *err);
/* Writes them out, and leaves them as if they were unmounted. They take no writes afterwards. */
int volumes_release(struct error *err);
/* For a worker: makes WIRE_OWN_VOLUME the root. What it makes there belongs to the volume's owner.
 */
int volumes_enter_own(struct error *err);
