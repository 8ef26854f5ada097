/*
 * All user code lives under one cgroup, so that it can be frozen while the machine is copied. If
 * the image's own init is wanted, that is PID 1 of a namespace which later commands join.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "guest-agent/commands/room.h"

struct workload {
	int cgroup_fd;
	int proc_fd; /* with the agent's own numbers for processes */
	struct room room;
	bool frozen;
	pid_t init; /* 0 if there is none */
};

int workload_open(struct workload *workload, uint64_t free_memory, struct error *err);
int workload_freeze(struct workload *workload, bool frozen, struct error *err);
/* Returns once the image's /sbin/init is running. Repeating it is harmless. */
int workload_start_init(struct workload *workload, struct error *err);
/* The number by which the workload knows a child of ours. */
pid_t workload_pid(const struct workload *workload, pid_t pid);
