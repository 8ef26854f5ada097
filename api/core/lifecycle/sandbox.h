/*
 * A sandbox's life. Its row is the truth; a struct sandbox exists while it has a monitor or there
 * is work to do. Requests only say what is wanted, and the next step is taken when none is running.
 */
#pragma once

#include "api/base/waiter.h"
#include "api/core/core.h"

#define SANDBOX_BEING_CHANGED "it is being changed; try again later"
#define SANDBOX_DELETED_MEANWHILE "the sandbox was deleted in the meantime"

struct fork_source {
	const struct sandbox_row *row;
	/* If another node has it: the id of the upload that the forks start from. Otherwise empty.
	 */
	const char *upload;
};

/*
 * Stores the rows and starts the sandboxes, all or none. They are forks if there is a parent.
 * waiter is told later.
 */
int sandboxes_create(struct core *core, struct sandbox_row *rows, unsigned count,
		     const struct fork_source *parent, struct waiter *waiter, struct error *err);
/* Durable and invisible on return; the monitor and the files go in the background. */
int sandbox_delete(struct core *core, const struct sandbox_row *row, struct error *err);
/* Changes row too. */
int sandbox_set_expiry(struct core *core, struct sandbox_row *row, uint64_t expires_ns,
		       struct error *err);

enum order_kind {
	ORDER_PAUSE,
	ORDER_RESUME,
	ORDER_STOP,
	ORDER_SNAPSHOT,
	ORDER_FORK,
	ORDER_COPY_DISK, /* into a folder among the snapshots, which lasts while it is held */
	ORDER_ROLL_BACK,
	ORDER_SET_NETWORK,
	ORDER_RENEW, /* to what its environment and its account ask for now */
};

struct order {
	enum order_kind kind;
	bool drops_memory;    /* for a stop */
	bool is_expiry;	      /* likewise */
	bool is_for_idleness; /* a stop, or the resume that undoes one; each checks that it is still
				 due */
	bool is_move;	      /* a stop, or the resume that follows on another node */
	bool is_for_other_node;		     /* a fork, whose folder then outlasts the order */
	const char *compulsion;		     /* why a stop goes ahead even if saving fails */
	char snapshot_id[MACHINE_ID_SIZE];   /* the one to make or to go back to */
	char snapshot_name[NAME_SIZE];	     /* empty for an automatic one */
	char snapshot_mark[MACHINE_ID_SIZE]; /* of the key that asks for a named one */
	bool is_from_inside;		     /* the sandbox itself asks */
	uint64_t environment_version; /* for a fork: the one that its copies were checked against */
	json_t *network;	      /* fields that spec_read_network has found no fault in */
};

/* Orders are carried out in turn, whether or not anybody waits. waiter may be told at once. */
void sandbox_order(struct core *core, const struct sandbox_row *row, const struct order *order,
		   struct waiter *waiter);

/* For the daemon's own orders. False if one of this kind is waiting already. */
bool sandbox_insist(struct core *core, const struct sandbox_row *row, const struct order *order);

/* On its way from one state to another. */
enum phase {
	PHASE_NONE,
	PHASE_STARTING,
	PHASE_PAUSING,
	PHASE_STOPPING
};

enum phase sandbox_phase(struct core *core, const char *id);
/* For one that is in a phase. It fails unless the sandbox is running after that. */
void sandbox_wait(struct core *core, const char *id, struct waiter *waiter);
/* The same for any. One that is paused or stopped is resumed if it may be. False if it cannot run.
 */
bool sandbox_wait_for_visit(struct core *core, const char *id, bool may_resume,
			    struct waiter *waiter);
/* Stopped for being idle, and so to be woken by a use. */
bool sandbox_is_asleep(const struct sandbox_row *row);
/* Its idle time starts anew. */
void sandbox_note_use(struct core *core, const char *id);
/* The same, and true if it is asleep or falling asleep. Then waiter is told, perhaps at once. */
bool sandbox_wake(struct core *core, const char *id, struct waiter *waiter);
/* Running, and in no phase. */
bool sandbox_is_ready(struct core *core, const char *id);
/* The same as far as this node can tell, also for another node's. */
bool sandbox_runs(struct core *core, const char *id);
/* Whether a revoked key's SSH key is still in it. */
bool sandbox_bars_ssh(struct core *core, const char *id);
/* As port_rows_list has them, of a sandbox or with NULL of all. */
int sandbox_list_ports(struct core *core, const char *id, struct port_list *list,
		       struct error *err);
/* For those of an account, or with 0 of all, whose SSH is closed: on their ports, or else on
 * others. */
int sandboxes_reopen_ssh(struct core *core, int64_t account, struct error *err);
bool sandbox_is_being_changed(struct core *core, const char *id);
/* Fails, with the reason, if somebody's request has taken its guest away. A crash is none. */
int sandbox_require_undisturbed(struct core *core, const char *id, struct error *err);
/* Its row, if the daemon has that in memory. It is valid until the loop goes on. */
const struct sandbox_row *sandbox_row_at_hand(struct core *core, const char *id);
/* Of its own limit and its share of the account's, in bytes a second. 0 is none. */
uint64_t sandbox_bandwidth_in_force(struct core *core, const struct sandbox_row *row);
/* None, and 0, for one that has no monitor. */
struct cidr sandbox_ipv4_address(struct core *core, const char *id);
uint64_t sandbox_blocked_queries(struct core *core, const char *id);
int sandbox_require_running(const struct sandbox_row *row, struct error *err);

/* For whoever has just been told that their ephemeral sandbox is up. Gives -1 if it has none. */
int sandbox_take_connection(struct core *core, const char *id);

/* At the daemon's start: takes up what the last one left, and removes what belongs to nothing. */
int sandboxes_recover(struct core *core, struct error *err);
