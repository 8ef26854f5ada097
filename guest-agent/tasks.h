/* Which requests go to a worker, and starting one for them. */
#pragma once

#include "lib/proto/wire.h"

#define WORKERS_MAX 256

bool tasks_include(enum wire_type type);
/* The request is at the front of received, and unsent goes out first. As fork otherwise. */
pid_t tasks_start(int fd, const struct buffer *received, const struct buffer *unsent,
		  const struct wire_frame *defaults, int workload_cgroup_fd);
