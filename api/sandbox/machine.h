/*
 * One monitor and its files, driven through its control socket as any control plane would.
 * Everything here blocks, with a time limit, and so belongs in a job. No answer is trusted.
 */
#pragma once

#include "api/helper/client.h"
#include "api/sandbox/kit.h"
#include "api/sandbox/options.h"

struct machine_host {
	const struct kit *kit;
	struct helper helper;
};

struct machine {
	struct machine_host *host;
	const char *id;
	unsigned cpus;
	uint64_t memory_mib;
	const struct sandbox_options *options;
	int pidfd; /* -1 while there is no monitor */
};

/* Each starts a monitor on the disk in the machine's folder, and returns with the guest running. */
int machine_boot(struct machine *machine, struct error *err);
int machine_restore(struct machine *machine, int state_fd, int memory_fd, struct error *err);
/* Takes up a monitor that an earlier daemon left, which may be paused. ESRCH if there is none. */
int machine_adopt(struct machine *machine, struct error *err);

/* Leaves the guest paused, and its memory and state in the machine's folder. */
int machine_save(struct machine *machine, struct error *err);
/* Does not wait, and may be called while a job has the machine. */
void machine_kill(const struct machine *machine);
/* Ends the monitor, if there is one, and removes its sockets. Gives its wait status. */
int machine_end(struct machine *machine);
/* Adds the end of the console log, which is where a guest or a monitor says what went wrong. */
void machine_explain(const struct machine *machine, struct error *err);

char *machine_socket_path(const char *id, const char *kind);
