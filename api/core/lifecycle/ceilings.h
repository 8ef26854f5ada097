/*
 * An account's sandboxes share its ceilings on bandwidth and disk I/O. Each always has an equal
 * part of one half. The other half goes to those that their monitors have lately held back.
 */
#pragma once

#include "api/core/core.h"

struct sandbox;

#define CEILINGS_ROUND_MS 1000

/* The chore. It goes on for as long as some account's sandboxes have something to share. */
void ceilings_divide(struct core *core);
/* For one that is about to get a guest: gives it its share, which the others soon make room for. */
void ceilings_admit(struct sandbox *sandbox);
