/*
 * Taking a revoked key's shells and SSH keys out of guests. That waits until a sandbox runs, and
 * until then it takes no SSH login. It uses only requests that every agent knows.
 */
#pragma once

#include "api/daemon.h"

void withdrawals_start(struct daemon *daemon);
/* Looks for what is owed, from the loop. */
void withdrawals_attend(struct daemon *daemon);
/* The same, for when a sandbox may have come to run. It costs nothing while none is owed. */
void withdrawals_retry(struct daemon *daemon);
bool withdrawals_block_ssh(struct daemon *daemon, const char *sandbox_id);
