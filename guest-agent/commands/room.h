/*
 * The agent must be able to sync, list and kill whatever the workload uses up. So the workload's
 * cgroup reaches its limits before the kernel reaches its own.
 */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

struct room {
	int cgroup_fd;
	int memory_events_fd;
};

/* Ask before the balloon's driver is loaded, since that takes free pages away for a while. */
uint64_t room_free_memory(void);
/* A kernel that lacks a controller goes without that limit. */
void room_reserve(struct room *room, int cgroup_fd, uint64_t free_memory);

/*
 * ext4 keeps some blocks even from root. If the disk is full, this makes half of them available
 * until what it gives is passed to room_return_disk.
 */
uint64_t room_borrow_disk(void);
void room_return_disk(uint64_t borrowed);

uint64_t room_memory_limit(const struct room *room);
/* What the workload can still take before one of its processes is killed. */
uint64_t room_memory_left(int cgroup_fd);
/* How many of the workload's processes have been killed for want of memory. */
uint64_t room_memory_kills(const struct room *room);
/* Why a process could not be started. If a limit is the cause, the code is EAGAIN. Gives -1. */
int room_explain(const struct room *room, int code, struct error *err);
