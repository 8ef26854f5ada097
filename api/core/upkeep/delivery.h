/*
 * Sending what is in the outbox. Each webhook has one attempt at a time, in a child of its own, so
 * a receiver that does not answer holds up only itself.
 */
#pragma once

#include "api/core/core.h"

/* The chore. An attempt that the daemon's stop breaks off is made again by the next daemon. */
void deliveries_begin(struct core *core);
