/* A sandbox in memory, and what the lifecycle's files share. */
#pragma once

#include "api/core/lifecycle/idle.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/node/node.h"

#define LIFETIME_ENDED "its lifetime ended"

struct queued_order {
	TAILQ_ENTRY(queued_order) link;
	struct sandbox *sandbox;
	struct order order;
	struct hold *snapshot;
	struct waiter for_copies;
	bool has_copies;
	enum sandbox_state state_before;
	bool has_memory;
	bool deletes;		   /* a stop, with zero data retention */
	struct net_rule *resolved; /* those that a new policy still allows */
	unsigned resolved_count;
	struct sandbox_row renewed;
	bool has_lost_secret; /* the sandbox by a renewal, or the snapshot of a rollback */
	struct waiters waiters;
};

/* Of its account's ceilings; see ceilings.h. */
struct share {
	uint64_t rates[RATE_KINDS]; /* that its monitor is to have */
	uint64_t holdups[RATE_KINDS];
	unsigned hungry_rounds[RATE_KINDS]; /* for which it still counts as held back */
	bool is_being_set;
	bool is_in_doubt; /* its monitor has refused the last one */
	bool is_refused;  /* likewise, until the next round */
};

/* What the DNS relay keeps for each. */
struct dns_client {
	struct resolved resolved;
	uint64_t paid_until_ns; /* for its rate limit */
	unsigned lookups;	/* in progress */
	uint64_t blocked_queries;
	/* Of the last name in the network log, since a lookup is often several queries. */
	uint32_t noted_hash;
	uint64_t noted_until_ns;
};

struct sandbox {
	TAILQ_ENTRY(sandbox) link;
	struct core *core;
	struct sandbox_row row; /* while a job runs, only its state and its expiry may change */
	struct machine machine; /* a job has it to itself */
	enum {
		MONITOR_AS_KNOWN,
		MONITOR_HAS_EXITED,
		MONITOR_MAY_BE_LEFT, /* by an earlier daemon */
	} monitor;
	enum phase phase;
	struct waiters waiters; /* for that to end */
	TAILQ_HEAD(, queued_order) orders;
	uint64_t next_snapshot_ns;
	uint64_t relaunch_due_ns; /* after a shortage, for one that a stop would delete */
	struct dns_client dns;
	struct net_policy early_policy; /* there is none while its list is NULL */
	bool is_known_to_egress;
	bool lacks_trust; /* a new policy needs the CA of sbx-egress, which the guest has not got
			     yet */
	bool is_unstored; /* a cluster's database was away when its state changed */
	bool is_spec_in_doubt; /* that may or may not have stored a change which then failed */
	bool is_foreign; /* its row is gone or another node's, so only what is here is removed */
	struct inside *inside;
	struct share share;
	struct idleness idle;
	struct event *wake; /* for its monitor's exit or its next deadline, while it is idle */

	bool busy; /* with a job, or with telling those who wait */
	bool holds_turn;
	struct job job;
	struct {
		bool is_paused;
		bool must_not_stop; /* a stop would delete it */
	} before_job;
	struct launch_outcome outcome;

	/* While it is being created. */
	struct batch *batch;
	struct hold *source; /* its image or its snapshot */
	struct template_ref template;
	struct waiter template_waiter;
	enum {
		START_AFRESH,
		START_IN_SPARE_MONITOR,
		START_FROM_POOL
	} start;
	bool tried_new_template;
};

typedef int job_work(struct job *job, struct error *err);
typedef void job_done(struct job *job, const struct error *failure);

static inline struct sandbox *sandbox_of(struct job *job)
{
	return container_of(job, struct sandbox, job);
}

static inline bool life_has_monitor(const struct sandbox *sandbox)
{
	return sandbox->machine.pidfd >= 0;
}

static inline bool life_has_expired(const struct sandbox *sandbox)
{
	return sandbox->row.expires_ns && sandbox->row.expires_ns <= clock_wall_ns();
}

static inline bool life_owes_share(const struct sandbox *sandbox)
{
	return !sandbox->share.is_refused &&
	       (sandbox->share.is_in_doubt || memcmp(sandbox->share.rates, sandbox->machine.share,
						     sizeof(sandbox->share.rates)) != 0);
}

static inline bool life_is_being_changed(const struct sandbox *sandbox)
{
	return !TAILQ_EMPTY(&sandbox->orders) || (sandbox->busy && !sandbox->share.is_being_set);
}

/* It is stored with the next state. */
static inline void life_begin_lifetime(struct sandbox *sandbox)
{
	uint64_t ttl_ms = sandbox->row.spec.ttl_ms;

	sandbox->row.expires_ns = ttl_ms ? clock_wall_ns() + ttl_ms * NS_PER_MS : 0;
}

struct sandbox *life_find(struct core *core, const char *id);
struct sandbox *life_add(struct core *core, const struct sandbox_row *row);
/* The sandbox of that row, which is added if need be. Advance it afterwards. */
struct sandbox *life_get(struct core *core, const struct sandbox_row *row);
/* Takes the next step, if none is running. That may free the sandbox. */
void life_advance(struct sandbox *sandbox);
void life_advance_all(struct core *core);
/* done ends with life_end_step. */
void life_start_job(struct sandbox *sandbox, job_work *work, job_done *done);
void life_end_step(struct sandbox *sandbox);

/*
 * The one place where a sandbox's state changes, by the table in states.c. Nothing changes unless
 * it can be stored. A deletion always stands.
 */
int life_change(struct sandbox *sandbox, enum sandbox_event event, const char *reason,
		struct error *err);
/* The same for what has happened: it is so even if it cannot be stored. */
void life_note(struct sandbox *sandbox, enum sandbox_event event, const char *reason);
/* For one that is_unstored, or whose stored state may be wrong. */
int life_store_state(struct sandbox *sandbox, enum sandbox_state stored, struct error *err);
int life_store_spec(struct sandbox *sandbox, const struct sandbox_spec *spec, struct error *err);
/* Marks another node's as being deleted, and tells that node. */
int life_condemn(struct core *core, const struct sandbox_row *row, struct error *err);
/* The usual event that leads to a state. */
enum sandbox_event life_event_to(enum sandbox_state state);
/* Tells the account's webhooks, within the transaction of what it is about. Takes data over. */
int life_announce(struct core *core, int64_t account, const char *type, json_t *data,
		  struct error *err);
json_t *life_event_data(const struct sandbox_row *row);
/* For a job that must not get ahead of what was stored for it. */
int life_sync(const struct sandbox *sandbox, struct error *err);
/* The first gives -1 if the store fails, and the second then takes it to be so. */
int life_read_zero_retention(const struct sandbox *sandbox);
bool life_has_zero_retention(const struct sandbox *sandbox);
/* Of those that have or are getting a guest. */
uint64_t life_count_guests(const struct core *core, uint64_t *memory_mib);
/* Whether the host takes this many more, with this much memory each. The first heeds draining. */
int life_admit_new(struct core *core, unsigned count, uint64_t memory_mib, struct error *err);
int life_admit(struct core *core, unsigned count, uint64_t memory_mib, struct error *err);

/* The job that gives a sandbox its guest again, and the state that follows from it. */
job_work life_relaunch;
void life_note_relaunch(struct sandbox *sandbox, const struct error *failure);

/* For a row of this node's that is not in memory. Advance all afterwards. */
int life_take_up(struct core *core, const char *id, struct error *err);

void batch_advance(struct sandbox *sandbox);
/* Deletes the sandbox and all that were asked for with it. */
void batch_fail(struct batch *batch, const struct error *failure);

/* Adds those that the clock calls for. Gives the time of the next one, or 0. */
uint64_t orders_add_due(struct sandbox *sandbox);
void orders_begin_first(struct sandbox *sandbox);
void orders_fail_all(struct sandbox *sandbox, const struct error *failure);
