/*
 * Computing whose cost a client or a guest chooses, such as reading or writing JSON. Much of it is
 * done on a thread that gives way to the loop, so that nobody else waits.
 */
#pragma once

#include "api/base/job.h"

#define ASIDE_BYTES_MIN (32 * KIB)

struct aside {
	void (*work)(struct aside *aside); /* touches only what it carries */
	void (*done)(struct aside *aside); /* on the loop; it may free the aside */
	struct job job;
};

/* For fewer bytes than ASIDE_BYTES_MIN, both calls are made before this returns. */
void aside_start(struct aside *aside, size_t bytes);
