/* A cgroup (v2) for each monitor, which caps its CPU, memory and tasks. */
#pragma once

#include "lib/base/error.h"

/* Creates the parent of them all. home is the state folder, whose path names that under systemd. */
int cgroup_prepare(const char *home, struct error *err);
/* Gives up a parent that systemd has lent, unless a monitor is still in it. */
void cgroup_finish(void);
/* Gives a descriptor for CLONE_INTO_CGROUP, or -1 with errno. */
int cgroup_create(const char *id, uint32_t cpus, uint32_t memory_mib);
void cgroup_remove(const char *id);
