/* Starting a command's process. */
#pragma once

#include "lib/wire.h"

struct spawn {
	const struct wire_frame *exec;
	const struct buffer *environment; /* the sandbox's, as ENV fields */
	int stdio[3];
	int cgroup_fd;
};

/*
 * Gives the pid, or -1 with errno. What fails in the child is told on its standard error, with
 * status 127 or 126 as in a shell, or 125 for a bad user or working directory.
 */
pid_t spawn_process(const struct spawn *spawn);
