/*
 * The monitors that the root helper has started. Each is recorded in a file that only root can
 * write, so that the next helper finds those that outlive this one.
 */
#pragma once

#include "api/model/helper_protocol.h"
#include "lib/base/unixsock.h"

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
/* Gives the pidfd to send along, which stays ours, or -1. */
int monitors_serve(struct monitors *monitors, const struct helper_request *request,
		   const struct fd_list *fds, struct helper_reply *reply);
