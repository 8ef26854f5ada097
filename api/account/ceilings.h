/*
 * An account's sandboxes share its ceilings on bandwidth and disk I/O. Each always has an equal
 * part of one half. The other half goes to those that their monitors have lately held back.
 */
#pragma once

#include "api/sandbox/sandbox.h"

struct sandbox;

void ceilings_start(struct daemon *daemon);
/* When an account's ceilings have changed. The shares follow from the loop. */
void ceilings_review(struct daemon *daemon);
/* For one that is about to get a guest: gives it its share, which the others soon make room for. */
void ceilings_admit(struct sandbox *sandbox);

/* After a monitor has refused its share. */
void ceilings_retry(struct daemon *daemon);
