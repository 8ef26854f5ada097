/*
 * This machine: its disks, monitors, guests and network. The rest of the daemon knows it by this
 * header alone. A function is for the event loop unless it says "job", and then it blocks.
 */
#pragma once

#include <event2/bufferevent.h>
#include <stdatomic.h>

#include "api/base/job.h"
#include "api/base/optional_fd.h"
#include "api/base/waiter.h"
#include "api/model/dns/resolved.h"
#include "api/model/network/firewall_plan.h"
#include "api/model/objects/rows.h"
#include "api/model/secrets/telltales.h"
#include "api/model/settings.h"
#include "api/node/bucket.h"
#include "lib/base/unixsock.h"

struct node;

struct node_events {
	void *context;
	/* Whether something still has this folder. One that it is unsure of stays. */
	bool (*is_stored)(void *context, const char *parent, const char *id);
	/* For a job: before a folder is removed, the removal of its row must last. */
	int (*sync)(void *context, struct error *err);
	void (*on_removed)(void *context);
};

/* dns gets the UDP and the TCP socket on which guests' queries come. */
struct node *node_open(const struct host *host, const struct settings *settings, int helper_fd,
		       int net_fd, struct fd_list *dns, struct error *err);
/* Removes the images, snapshots and templates that belong to nothing. */
void node_start(struct node *node, const struct node_events *events);
/* Breaks off the programs that run. */
void node_stop(struct node *node);
/* Calls visit with each id that has a monitor, a folder or a socket, perhaps more than once. */
void node_list_machines(void (*visit)(void *context, const char *name), void *context);
/* At the start: tidies its folder, and tells whether the last daemon may have left it a monitor. */
bool node_may_have_monitor(const char *id);
/* Job. The PEM text that root reads from the operator's files. */
int node_read_certificate(struct node *node, struct buffer *pem, struct error *err);

/* The storage */

/* Of its filesystem, or 0 if that cannot be told. */
uint64_t storage_size_mib(void);
uint64_t storage_free_bytes(void);
/* ENOSPC if so little is free that running guests need it all. */
int storage_require_room(struct error *err);
/* Job. Gives a file with no name. */
int storage_open_scratch(struct error *err);
/* Job. Gives freed space back to the disk beneath. */
int node_trim(struct node *node, struct error *err);
bool node_is_removing(const struct node *node);

struct space {
	uint64_t bytes;
	uint64_t own_bytes; /* that no other file shares */
};

/* Job. What a folder's files take. */
struct space storage_measure(const char *parent, const char *name);

/* Keeps a folder in the storage for as long as a job may read it. */
struct hold {
	LIST_ENTRY(hold) link;
	struct node *node;
	const char *parent; /* one of the PATH_ constants */
	char *name;
	unsigned count;
	bool doomed;
	struct job removal;
};

struct hold *hold_take(struct node *node, const char *parent, const char *name);
/* *held may be NULL, and is afterwards. */
void hold_release(struct hold **held);
bool hold_exists(struct node *node, const char *parent, const char *name);
/* Removes the folder in the background, once nobody holds it. Its name must not be used again. */
void hold_remove_when_free(struct node *node, const char *parent, const char *name);

/* Whether a snapshot's memory held a secret that has been removed. Its disk may hold it too. */
bool snapshot_is_stale(const char *id);
/* Job. Marks it so, and deletes that memory. */
int snapshot_make_stale(const char *id, struct error *err);

/* The operator's own guest kernels. Only a jailed monitor ever parses one. The last three: job. */
bool kernel_exists(const char *name);
json_t *kernels_list(void);
int kernel_put(const char *name, int fd, struct error *err);
int kernel_remove(const char *name, struct error *err);

/* Confined programs */

/* What a job that runs one shares with the event loop. All zeroes will do. */
struct program_watch {
	atomic_bool cancelled;
	_Atomic(char *) progress; /* the latest; whoever takes it frees it */
};

struct program_run {
	int program_fd;
	char *const *argv;
	const char *input;
	int files[3]; /* its descriptors 3 to 5, or -1 */
};

/* Job. Gives its result. A failure that it reports itself is FAULT_INVALID or ENOSPC. */
json_t *program_run(struct node *node, const struct program_run *run, struct program_watch *watch,
		    struct error *err);

struct image_source {
	int archive_fd; /* or -1, for a pull */
	json_t *pull;	/* the request, as "sbx-image pull" takes it */
	bool plain_http;
};

/* Job. Makes the image's folder, closes the archive, and gives the image's details. */
json_t *image_make(struct node *node, const char *id, struct image_source *source,
		   struct program_watch *watch, struct error *err);

/* Job. Makes a volume's folder: an empty one, or with an original's id a copy that is no smaller.
 */
int volume_make(struct node *node, const char *id, const char *original, uint64_t size_mib,
		struct error *err);

/* The network */

const struct net_facts *node_facts(const struct node *node);
/* What is closed to every sandbox at this moment. It lasts until the next call. */
const struct cidr_list *node_closed_ranges(struct node *node);
/* Job. For NET_COUNT and NET_FIND_OBSTACLES. */
int node_inquire(struct node *node, enum net_operation operation, const char *id,
		 struct net_reply *reply, struct error *err);
/* Job. Opens what a name resolved to, unless the sandbox no longer has that policy. */
int node_open_addresses(struct node *node, const char *id, uint64_t fingerprint,
			const struct net_rule *rules, unsigned count, struct error *err);
/* Puts a policy in force soon. Until it is NULL, it takes the place of any that jobs ask for. */
void node_override_policy(struct node *node, const char *id, const struct firewall_needs *needs,
			  const struct resolved *resolved);
/* It points into the spec. */
struct firewall_needs node_firewall_needs(const struct node *node, const struct sandbox_spec *spec);

struct egress_events {
	void *context;
	/* Calls machine_tell_egress for the sandbox with this address. False if there is none. */
	bool (*introduce)(void *context, const struct cidr *address);
	void (*on_records)(void *context, const char *id, const char *lines, size_t len);
};

/* From now on, sbx-egress starts when it is needed. */
void node_start_egress(struct node *node, const struct egress_events *events);

/* A sandbox's network log, as api/model/network/net_log.h has it. The last is for a job. */
void net_log_append(const char *id, const char *lines, size_t len);
void net_log_remove(const char *id);
json_t *net_log_list(const char *id);

/* Machines: a monitor and its files. No answer of a monitor or a guest is trusted. */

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

/* A job has it to itself, but for the atomic members. */
struct machine {
	struct node *node;
	const char *id;
	const struct sandbox_spec *spec;
	atomic_int pidfd;	     /* -1 while there is no monitor */
	struct preparation prepared; /* becomes its monitor when it needs one */
	uint64_t share[RATE_KINDS];  /* of its account's ceilings; 0: none */
	bool records_working_set;
	struct optional_fd read_log; /* for its next load */
	/* The start message's connection, for a sandbox that exists to run one command. */
	struct optional_fd connection;
	struct optional_fd dialer; /* our end of a new one, until the loop takes it */
	struct fd_list more_disks; /* for a boot; they stay the caller's */
	atomic_bool is_killed;	   /* for good: it gets no further monitor */
	atomic_bool has_tap;
	atomic_uint slot;
	atomic_uint attachments; /* how often a policy has been put in force */
};

/* Does not wait, and may be called while a job has the machine. */
void machine_kill(struct machine *machine);
/* Lets go of its monitor, which may run on. */
void machine_leave(struct machine *machine);
/* The spec's limit or the share, whichever is lower. 0 is none. */
uint64_t machine_rate(const struct machine *machine, enum rate rate);

/* As api/model/egress_protocol.h has it. It is in force on return. False if it has no TAP. */
bool machine_tell_egress(const struct machine *machine, const json_t *description);

/* The rest, down to the templates, are for jobs. */

/* These set or lift the limits, as machine_rate has them. */
int machine_limit_network(const struct machine *machine, struct error *err);
int machine_limit_both(const struct machine *machine, struct error *err);
/* How often each limit has held the guest back; or zeroes. It is brief. */
void machine_count_holdups(const char *id, uint64_t holdups[RATE_KINDS]);
/* Puts a spec's policy in force. resolved are addresses that stay open though that has changed. */
int machine_apply_policy(struct machine *machine, const struct sandbox_spec *spec,
			 const struct net_rule *resolved, unsigned count, struct error *err);
/* Up to max bytes of what its monitor has written. One that is only just starting has none. */
void machine_read_log(const char *id, bool is_trace, int64_t offset, size_t max,
		      struct buffer *bytes);
/* For one whose monitor has exited. It fails, with the reason, unless the guest powered off. */
int machine_collect(struct machine *machine, struct error *err);

struct launch_outcome {
	bool adopted;
	bool is_left_paused; /* it has its guest back, which its monitor would not resume */
	bool lacks_limits;   /* its monitor has refused the latest ones */
	char note[512];	     /* for its state's reason, if all was not well */
};

struct template_ref;

/* For a new sandbox. After a failure it has no monitor and no files. */
int launch_cold(struct machine *machine, const struct sandbox_row *row, struct error *err);
int launch_from_template(struct machine *machine, const struct sandbox_row *row,
			 struct template_ref *template, struct error *err);
int launch_from_snapshot(struct machine *machine, const struct sandbox_row *row, const char *id,
			 struct launch_outcome *outcome, struct error *err);
/* Makes its preparation: with a template a started sandbox, and with NULL a bare monitor. */
int launch_ahead(struct machine *machine, const struct sandbox_row *row,
		 struct template_ref *template, struct error *err);
int launch_from_pool(struct machine *machine, const struct sandbox_row *row, struct error *err);
/* Whether a launch failed since its monitor had died. */
bool launch_met_dead_monitor(const struct error *failure);

/*
 * For one that has a folder. It takes up its monitor, or else restores its memory, or else boots
 * its disk. A host that cannot run it costs it neither its saved memory nor a live guest. One that
 * stays paused is only ever taken up.
 */
int launch_again(struct machine *machine, const struct sandbox_row *row, bool stays_paused,
		 struct launch_outcome *outcome, struct error *err);
/* For a paused one with no monitor: restores its memory or else boots its disk, and stays paused.
 */
int launch_paused_again(struct machine *machine, const struct sandbox_row *row,
			struct launch_outcome *outcome, struct error *err);

int launch_pause(const struct machine *machine, struct error *err);
/*
 * It fails rather than lose writes that the guest cannot sync. After a failure the guest is as it
 * was, with its monitor.
 */
int launch_stop(struct machine *machine, bool is_paused, bool keeps_memory,
		struct launch_outcome *outcome, struct error *err);
/* If it cannot be saved it is stopped with only its disk, and the outcome says so. */
void launch_stop_anyway(struct machine *machine, bool keeps_memory, struct launch_outcome *outcome);
/* Ends the monitor, if there is one, and leaves the snapshot's disk and memory to launch from. */
int launch_roll_back(struct machine *machine, const char *snapshot_id, struct error *err);

enum capture_kind {
	CAPTURE_DISK,	  /* durable, without the memory, as is any snapshot beside volumes */
	CAPTURE_SNAPSHOT, /* durable */
	CAPTURE_FORK,	  /* as quick as it can be: its copies are started at once */
};

/* Saves a guest with or without a monitor into a new folder among the snapshots. */
int launch_snapshot(const struct machine *machine, bool is_paused, enum capture_kind kind,
		    const char *id, bool *has_memory, struct error *err);
/*
 * Gives it the environment and the switches of this row. Where saved memory has a secret that it
 * has lost, that goes; if its guest was running on that, it boots again from its disk.
 */
int launch_renew(struct machine *machine, const struct sandbox_row *row, bool has_lost_secret,
		 struct launch_outcome *outcome, struct error *err);
/* For a running guest that has come to need the CA of sbx-egress. */
int launch_give_trust(struct machine *machine, const struct sandbox_row *row, struct error *err);
/* Has its volumes written out, ends the monitor and removes the files. */
void launch_destroy(struct machine *machine);

/* A throw-away machine with the base image and no network, for work on a disk that a guest wrote.
 */
struct errand {
	char id[MACHINE_ID_SIZE];
	struct sandbox_spec spec;
	struct machine machine;
};

/* These two are for any thread. */
void errand_init(struct errand *errand, struct node *node);
void errand_free(struct errand *errand);

struct disk_search {
	const char *parent, *id;      /* of the disk's folder; the id may be BASE_IMAGE */
	const struct buffer *choices; /* LEAVE_OUT and KEEP fields */
	const struct telltales *telltales;
	/* Gets a "path" and a "what" for each file with a secret, and then the errand fails. */
	json_t *finds;
};

/* Copies its files, but for credentials, to a disk of this size in a new folder among the
 * snapshots. */
int errand_scrub(struct errand *errand, struct disk_search *search, const char *result_id,
		 uint64_t disk_mib, struct error *err);
/* Gives a file with no name: an OCI archive of its files, with these image_settings. */
int errand_archive(struct errand *errand, struct disk_search *search, const json_t *settings,
		   struct error *err);

/*
 * Templates. A kernel boots once for each account, image and size, and later sandboxes are restored
 * from what it leaves. Beyond a total size, those that were used longest ago are evicted. A
 * template learns what its sandboxes read from the image, and is then replaced by one that has read
 * that.
 */

/* All zeroes is none. */
struct template_ref {
	struct hold *hold; /* which has its name, and keeps it from being evicted */
	unsigned generation;
	struct lesson *lesson; /* of a launch; it is watched from the release on */
};

/* True if the sandbox's template is ready. If not, it is being made and waiter is told when. */
bool template_acquire(struct node *node, const struct sandbox_row *sandbox,
		      struct template_ref *ref, struct waiter *waiter);
bool template_acquire_if_ready(struct node *node, const struct sandbox_row *sandbox,
			       struct template_ref *ref);
void template_release(struct node *node, struct template_ref *ref);
/* For one that would not restore, as after a change of CPU. The next user makes it anew. */
void template_discard(struct node *node, const struct template_ref *ref);
void templates_remove_for_image(struct node *node, const char *image_id);
uint64_t templates_bytes_of(struct node *node, int64_t account);
void templates_forget_learnt(struct node *node, int64_t account);

/* Streams to a guest */

#define AGENT_TIMEOUT_MS 60000

struct guest_command {
	const json_t *argv;
	uint64_t timeout_ms;
	/* stream is 1 or 2. With -1 the command is given up. */
	int (*on_output)(void *context, unsigned stream, struct wire_field bytes,
			 struct error *err);
	void *context;
};

#define EXIT_TIMED_OUT 124

/* Job. Gives its exit status. */
int guest_run(const char *id, const struct guest_command *command, struct error *err);
/* Job. Unpacks a tar archive from the start of this file into a directory there. */
int guest_unpack(const char *id, int archive_fd, const char *path, struct error *err);

/* A connection to a guest's agent. */
struct agent_link;

/* Each may close the link. */
struct agent_link_ops {
	void (*on_frame)(void *context, const struct wire_frame *frame);
	/* The connection ended, timed out or carried nonsense. It must close the link. */
	void (*on_broken)(void *context, const struct error *why);
	void (*on_drained)(void *context); /* may be NULL */
};

/* Takes open_fd over, a connection that is past its greeting. With -1 it makes a new one. */
struct agent_link *agent_link_open(const char *id, int open_fd, const struct agent_link_ops *ops,
				   void *context, struct error *err);
void agent_link_close(struct agent_link *link);
/* Empties frames. */
void agent_link_send(struct agent_link *link, struct buffer *frames);
bool agent_link_is_congested(const struct agent_link *link);
/* While it is held, nothing more is read from the agent. */
void agent_link_hold(struct agent_link *link, bool hold);
/* Breaks the link after this long, counting only time in which it is not held. 0: never. */
void agent_link_set_timeout(struct agent_link *link, uint64_t timeout_ms);

#define TUNNEL_TO_SSH 0

/* To a port on a guest's loopback, or to its sshd. Bytes may be written to it at once. Or NULL. */
struct bufferevent *tunnel_open(const char *id, uint16_t port, struct error *err);
/* Takes the agent's answer off the input. Gives 1, 0 if it is not all there, or -1. */
int tunnel_take_answer(struct bufferevent *tunnel, struct error *err);
