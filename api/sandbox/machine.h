/*
 * One monitor and its files, driven through its control socket as any control plane would.
 * Everything here blocks, with a time limit, and so belongs in a job. No answer is trusted.
 */
#pragma once

#include <stdatomic.h>

#include "api/helper/client.h"
#include "api/optional_fd.h"
#include "api/sandbox/kit.h"
#include "api/sandbox/spec.h"
#include "lib/base/unixsock.h"

struct machine_host {
	const struct kit *kit;
	struct helper helper;
	struct net_client net;
	bool is_emulated;
};

/* A monitor and a folder that were made ahead of a request. All zeroes is none. */
struct preparation {
	bool is_made;
	bool is_started; /* it has a guest and a TAP too */
	int pidfd;
	unsigned cpus, slot;
	uint64_t memory_mib;
	struct optional_fd dialer;
};

#define BYTES_PER_MBIT (1000000 / 8)

/* What a monitor limits, by the second. */
enum rate {
	RATE_NETWORK_BYTES, /* in each direction */
	RATE_DISK_BYTES,
	RATE_DISK_OPS,
	RATE_KINDS,
};

struct machine {
	struct machine_host *host;
	const char *id;
	const struct sandbox_spec *spec;
	int pidfd;		     /* -1 while there is no monitor */
	struct preparation prepared; /* becomes its monitor when it needs one */
	uint64_t share[RATE_KINDS];  /* of its account's ceilings; 0: none */
	bool records_working_set;
	/* The start message's connection, for a sandbox that exists to run one command. */
	struct optional_fd connection;
	struct optional_fd dialer; /* our end of a new one, until the loop takes it */
	struct fd_list more_disks; /* for a boot; they stay the caller's */
	atomic_bool is_killed;	   /* for good: it gets no further monitor */

	/* The loop reads these while a job has the machine. */
	atomic_bool has_tap;
	atomic_uint slot;
	atomic_uint attachments; /* how often a policy has been put in force */
};

int machine_create_folder(const struct machine *machine, struct error *err);
int machine_open_folder(const struct machine *machine, struct error *err);

/* Starts a monitor with no guest, and waits until it is in its jail. */
int machine_prepare(struct machine *machine, struct error *err);
/* These two turn its monitor into a preparation, and back. */
void machine_set_aside(struct machine *machine, bool is_started);
void machine_take_prepared(struct machine *machine);

/* Both start a monitor on the disk in the machine's folder. The first waits for the agent,
 * and drops any saved memory unless no guest could be started. */
int machine_boot(struct machine *machine, struct error *err);
int machine_load(struct machine *machine, int saved_folder, bool resume, struct error *err);
/* Finds the monitor, which an earlier daemon may have left in any state. ESRCH if there is none. */
int machine_find(struct machine *machine, struct error *err);

/* Repeating either is harmless. */
int machine_pause(const struct machine *machine, struct error *err);
int machine_resume(const struct machine *machine, struct error *err);
/* After a save or an attempt at one: pauses it, or resumes it and thaws its commands. */
int machine_go_on(const struct machine *machine, bool paused, struct error *err);
/*
 * Puts the spec's policy in force for a monitor that runs. resolved are addresses that stay open
 * though the allow-list has changed.
 */
int machine_apply_policy(struct machine *machine, const struct cidr *resolved, unsigned count,
			 struct error *err);
/* The spec's limit or the share, whichever is lower. 0 is none. */
uint64_t machine_rate(const struct machine *machine, enum rate rate);
/* How often each limit has held the guest back; or zeroes. It needs no machine, and is brief. */
void machine_count_holdups(const char *id, uint64_t holdups[RATE_KINDS]);
/* These set or lift the limits, as machine_rate has them. */
int machine_limit_network(const struct machine *machine, struct error *err);
int machine_limit_disk(const struct machine *machine, struct error *err);
int machine_limit_both(const struct machine *machine, struct error *err);
/* Of a paused guest, into two empty files. Nothing is synced. */
int machine_write_memory(const struct machine *machine, bool as_layer, int state_fd, int memory_fd,
			 struct error *err);
int machine_write_working_set(const struct machine *machine, int fd, struct error *err);

/* For a monitor whose dialer went with an earlier daemon. */
int machine_renew_dialer(struct machine *machine, struct error *err);

/* Does not wait, and may be called while a job has the machine. */
void machine_kill(struct machine *machine);
/* Ends the monitor, if there is one, and removes its sockets and links. Gives its wait status. */
int machine_end(struct machine *machine);
/* Adds the end of the console log, which is where a guest or a monitor says what went wrong. */
void machine_explain(const struct machine *machine, struct error *err);

char *machine_socket_path(const char *id, const char *kind);
/* On the TAP of a monitor that may be there and cannot be reached. */
void machine_replace_policy(const struct machine *machine);
