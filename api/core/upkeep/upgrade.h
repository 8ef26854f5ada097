/*
 * Bringing an environment's sandboxes and snapshots to its latest version. The wish is stored, and
 * the janitor carries it out.
 */
#pragma once

#include "api/base/waiter.h"
#include "api/core/core.h"

/* waiter is told later, and may be cancelled. */
void upgrade_wait(const char *environment_id, struct waiter *waiter);
/* For the janitor. Gives 1 if it has acted, 0 if it must wait, or -1. */
int upgrade_snapshot(struct core *core, const char *id, struct error *err);
/* After each of the janitor's rounds. failure may be NULL. */
/* Gives whether somebody still waits. */
bool upgrades_settle(struct core *core, const struct error *failure);
/* At the daemon's start: deletes the memory of snapshots that are marked stale and still have it.
 */
void upgrades_recover(struct core *core);
bool upgrade_is_changing(const char *snapshot_id);
