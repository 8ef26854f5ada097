/* Keeps the wall clock at the host's, which it reads from KVM's PTP clock. */
#pragma once

#include <stdint.h>

struct host_clock {
	int fd;		 /* -1 if this kernel or its host has no such clock */
	uint64_t due_ns; /* of the next look; UINT64_MAX for never */
	/* The wall clock less the monotonic one, which changes only when somebody sets the time. */
	int64_t base_ns;
};

void host_clock_open(struct host_clock *clock);
/* After the host has set the time. */
void host_clock_follow(struct host_clock *clock);
/* Corrects the time if that is due. Once a command has set the time, it is left alone. */
void host_clock_tend(struct host_clock *clock);
