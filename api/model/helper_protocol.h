/*
 * All that the daemon can ask of its root helper. A request has one size and holds an id and two
 * numbers: never a path, a pid or an argument.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MACHINE_ID_DIGITS 16
#define MACHINE_ID_SIZE (MACHINE_ID_DIGITS + 1)

/* For a daemon that is not the service. It is in a range that systemd leaves free. */
#define DAEMON_UID 0x70000000u
#define MONITORS_MAX 4096
#define MACHINE_CPUS_MAX 32
#define MACHINE_MEMORY_MIB_MAX (1024 * 1024)

enum helper_operation {
	/* With the control socket's listener and the console's log. Gives a pidfd. */
	HELPER_START = 1,
	/* Gives a pidfd, or ESRCH. */
	HELPER_FIND,
	/* Likewise, after SIGKILL. */
	HELPER_KILL,
	/* Gives the wait status of one that has exited, and forgets it. */
	HELPER_REAP,
	/* With no id. Gives a file with the proxy's certificate and key. */
	HELPER_READ_CERTIFICATE,
	/* Sizes its cgroup anew. Gives a pidfd. */
	HELPER_RESIZE,
	/* With no id. Trims the storage. Gives a pipe, on which an errno value comes at the end. */
	HELPER_TRIM,
};

#define HELPER_STATUS_UNKNOWN (-1) /* it was started by an earlier helper */

struct helper_request {
	uint32_t operation;
	char id[MACHINE_ID_DIGITS];
	uint32_t cpus, memory_mib; /* what its cgroup is sized for */
};

struct helper_reply {
	int32_t error; /* an errno value, or 0 */
	int32_t wait_status;
};

static inline bool is_machine_id(const char *text)
{
	return strspn(text, "0123456789abcdef") == MACHINE_ID_DIGITS && !text[MACHINE_ID_DIGITS];
}
