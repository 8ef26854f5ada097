/*
 * Stopping a sandbox that has nothing to do. The daemon knows of requests and visits, and asks the
 * guest about the rest. A guest that lies only stays awake, as one with real work would.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How such a sandbox's state's reason begins. */
#define STOPPED_AS_IDLE "it was idle, and wakes when it is used"

struct sandbox;

/* All zeroes is a sandbox that has just been used. */
struct idleness {
	struct event *timer;
	struct agent_link *link; /* while the guest is being asked */
	bool is_quiet;
	uint64_t quiet_since_ns, asked_ns, cpu_ms;
};

/* For one that has a monitor: has it asked from now on, if its spec says so. */
void idle_watch(struct sandbox *sandbox);
void idle_forget(struct sandbox *sandbox);
bool idle_has_lasted(const struct sandbox *sandbox);
