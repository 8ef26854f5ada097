/*
 * systemd owns the tree of cgroups, and lends a part to a unit with Delegate=yes. Ours is a unit
 * that does nothing else. The daemon's own would not do: monitors outlive it, and systemd cannot
 * start a process in a cgroup that has handed its controllers down.
 */
#pragma once

#include "lib/base/error.h"

/* Starts the unit unless it runs, and gives its cgroup's folder; or NULL. */
char *delegation_obtain(const char *home, struct error *err);
/* Ends the unit, unless there are cgroups of ours in it. */
void delegation_return(const char *folder);
