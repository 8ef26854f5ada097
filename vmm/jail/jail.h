/*
 * The VM process's jail; docs/operate/security.md says what each wall is for. It has two stages:
 * jail_enter before any request is read, and the rest before the guest's first instruction.
 *
 * A required wall that does not go up is a failure. jail_default_walls says which those are.
 */
#pragma once

#include <sys/types.h>

#include "lib/proto/walls.h"
#include "vmm/jail/policy.h"

struct jail {
	unsigned waived, required;
	uid_t uid;	    /* 0: one that is derived from the pid */
	const char *cgroup; /* a cgroup v2 folder to join, or NULL */
	/* For a larger disk. The limit is then a soft one, which only the filter keeps us from. */
	bool front_raises_file_limit;
	unsigned in_force;
	bool has_own_uid;
	gid_t group; /* the host's for io_uring, if group_count is 1 */
	size_t group_count;
};

/* All that a monitor of this user can have without being given a cgroup. */
unsigned jail_default_walls(void);

/* fork, into a PID namespace of its own where that is possible. */
pid_t jail_fork(const struct jail *jail);
/* Has this process a PID namespace to itself, or no need of one? If not, use jail_fork. */
bool jail_needs_no_fork(const struct jail *jail);

/* With one thread. With dies_with_parent, the parent's end is ours, whatever we do later. */
int jail_enter(struct jail *jail, bool dies_with_parent, struct error *err);
int jail_limit_file_size(const struct jail *jail, uint64_t bytes, struct error *err);
/* From outside, for a process that has front_raises_file_limit. */
int jail_allow_file_size(pid_t pid, uint64_t bytes, struct error *err);
/* Each thread calls this for itself, the control thread after it has started the others. */
int jail_confine_thread(const struct jail *jail, enum thread_role role, struct error *err);
