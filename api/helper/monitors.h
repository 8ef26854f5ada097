/*
 * The monitors that the root helper has started. Each is recorded in a file that only root can
 * write, so that the next helper finds those that outlive this one.
 */
#pragma once

#include <sys/types.h>

#include "api/helper/protocol.h"

struct monitor_slot {
	char id[MACHINE_ID_SIZE]; /* empty if the slot is free */
	pid_t pid;
	int pidfd;
};

struct monitors {
	char *program;
	char *boot_id;
	struct monitor_slot slots[MONITORS_MAX]; /* the index decides the uid */
};

void monitors_init(struct monitors *monitors);
/* Reads one request from the socket and answers it. False once the daemon has gone. */
bool monitors_serve(struct monitors *monitors, int socket_fd);
