/*
 * Taking a revoked key's shells and SSH keys out of guests. That waits until a sandbox runs, and
 * until then it takes no SSH login. It uses only requests that every agent knows.
 */
#pragma once

#include "api/core/core.h"

/* The chore. */
void withdrawals_begin(struct core *core);
