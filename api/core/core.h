/* What the operations and the lifecycle work with. All of it belongs to the event loop. */
#pragma once

#include <sys/queue.h>

#include "api/base/loop.h"
#include "api/model/objects/member.h"
#include "api/model/objects/rows.h"
#include "api/model/settings.h"
#include "api/node/node.h"
#include "lib/base/log.h"

struct store;
struct node;
struct inside;
struct core;
struct call;

/* Work that goes by what is stored, and so can be asked for without saying what has changed. */
enum chore {
	CHORE_AUDIT,
	CHORE_REVOCATION,
	CHORE_CEILINGS,
	CHORE_WITHDRAWALS,
	CHORE_DELIVERIES,
	CHORE_JANITOR,
	CHORE_PURGE,
	/* Only a cluster has these. */
	CHORE_UPLOADS,
	CHORE_SWEEP,
	CHORE_COLLECTION,
	CHORE_MORE_COLLECTION,
	CHORE_MOVES,
	CHORES,
};

#define PURGE_SOON_MS 2000
/* For sandboxes that lived for one command, which come and go all the time. */
#define PURGE_LATER_MS 60000

#define IMPORTS_AT_ONCE 8

/* The ways into and out of sandboxes, which the gateway and the fronts keep. */
struct ways {
	/* On row's port, or with 0 on a free one. That is 0 afterwards if none was to be had. */
	void (*open_ssh)(struct core *core, struct sandbox_row *row);
	void (*cut_logins)(const char *id);
	/* Ends its SSH and its hosted ports, with their connections. Repeating it is harmless. */
	void (*close_all)(const char *id);
	/* After a change to a sandbox's hosted ports, or with NULL to anybody's. */
	void (*review_ports)(struct core *core, const char *id);
	/* Serves the API to a sandbox. It takes dial_fd over, the other end of the monitor's
	 * dialer. */
	struct inside *(*open_inside)(struct core *core, const struct sandbox_row *row,
				      int dial_fd);
	void (*close_inside)(struct inside *inside);
	/*
	 * Has another node carry out a call, and passes on its answer. on_untried is called in
	 * place of that if the node has certainly not begun with it.
	 */
	void (*forward)(struct call *call, const struct member *member,
			void (*on_untried)(struct call *call, const struct error *why));
};

/* What a node of a cluster knows of it. */
struct cluster {
	struct members members;
	struct bucket bucket;
	bool has_started;
	bool is_in_step; /* it has the database, and has caught up with that */
	bool cannot_upload;
	enum draining draining;
	json_t *undeleted; /* ids of sandboxes that have ended, whose rows could not be removed */
	/* Gives true if it has taken the call, to carry it out later or elsewhere. */
	bool (*route)(struct call *call);
};

struct core {
	const struct settings *settings;
	const struct host *host;
	struct store *store;
	struct node *node;
	const struct ways *ways;
	struct cluster *cluster;       /* NULL on a machine that stands alone */
	char node_id[MACHINE_ID_SIZE]; /* and then this is empty */

	LIST_HEAD(, call) calls;	 /* that have no answer yet */
	TAILQ_HEAD(, sandbox) sandboxes; /* those that have, or are getting, a monitor */
	struct chore_timer {
		struct core *core;
		void (*run)(struct core *core);
		struct event *timer;
		uint64_t due_ns; /* 0 while it is not wanted */
	} chores[CHORES];
	json_t *listed;		      /* by sandbox: how a list last described it, and from what */
	uint64_t answers_by_class[6]; /* by the first digit of their status */
	unsigned importing;	      /* images, and snapshots that are being shared */
	bool owes_withdrawals;
	bool stopping, leaves_sandboxes_running;
};

void core_set_chore(struct core *core, enum chore chore, void (*run)(struct core *core));
/* It runs from the loop, and never from within the call. */
void core_wake(struct core *core, enum chore chore);
void core_wake_within(struct core *core, enum chore chore, uint64_t ms);
bool core_is_due_within(const struct core *core, enum chore chore, uint64_t ms);
/* Brings connections, guests and files into line with access that has ended. */
void core_settle_access(struct core *core);

/* In a cluster, fails unless this node knows of every revocation but those of the last moment. */
int core_require_contact(const struct core *core, struct error *err);
/* NULL on a machine that stands alone, and for a node that has been removed. */
struct member *core_member(const struct core *core, const char *id);
/* Its node is lost, and the bucket lacks some of it. */
bool core_has_lost(const struct core *core, const struct sandbox_row *row);

static inline bool core_owns(const struct core *core, const struct sandbox_row *row)
{
	return text_equal(row->node, core->node_id);
}

/* The wall clock, as keys expire and closed accounts age by it. */
uint64_t core_now_ns(const struct core *core);
/* As lib/net/destination.h takes them. */
json_t *core_destination_rules(const struct core *core);
