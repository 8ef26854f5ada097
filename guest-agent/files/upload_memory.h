/*
 * A file in a tmpfs is memory that no kill frees. It counts for the cgroup of whoever wrote it, so
 * a worker that writes one joins the workload, or it would spend the room that is kept for the
 * agent.
 */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"

struct upload_memory {
	int cgroup_fd; /* the workload's */
	int join_fd;   /* -1 once it has joined */
};

/* While the worker is still root. */
void upload_memory_open(struct upload_memory *memory, int cgroup_fd);
/* Before len bytes are written to fd's filesystem. ENOSPC if they would get a process killed. */
int upload_memory_admit(struct upload_memory *memory, int fd, size_t len, struct error *err);
