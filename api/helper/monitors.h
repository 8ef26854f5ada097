/*
 * The monitors that the root helper has started. Each is recorded in a file that only root can
 * write, so that the next helper finds those that outlive this one.
 */
#pragma once

#include "api/helper/protocol.h"

struct monitor_slot {
	char id[MACHINE_ID_SIZE]; /* empty if the slot is free */
	int pidfd;
};

struct monitors {
	char *program;
	char *boot_id;
	unsigned walls; /* that every monitor gets */
	struct monitor_slot slots[MONITORS_MAX];
};

void monitors_init(struct monitors *monitors, unsigned walls);
/* Reads one request from the socket and answers it. False once the daemon has gone. */
bool monitors_serve(struct monitors *monitors, int socket_fd);
