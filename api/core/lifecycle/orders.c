/* Changes to a sandbox that exists: one order at a time for each. */
#include "api/core/copies.h"
#include "api/core/lifecycle/early_policy.h"
#include "api/core/lifecycle/egress.h"
#include "api/core/lifecycle/life.h"
#include "api/core/lifecycle/snapshots.h"
#include "api/core/quota.h"
#include "api/model/paths.h"
#include "api/model/secrets/grant.h"
#include "api/store/access_rows.h"
#include "api/store/account_rows.h"
#include "api/store/archive_rows.h"
#include "api/store/port_rows.h"
#include "api/store/sandbox_rows.h"
#include "api/store/snapshot_rows.h"

#define ORDERS_MAX 256
#define DELETED_BY_STOP "it was deleted with its disk, since the account has zero data retention"

static struct queued_order *current(struct sandbox *sandbox)
{
	return TAILQ_FIRST(&sandbox->orders);
}

static bool was_paused(struct sandbox *sandbox)
{
	return current(sandbox)->state_before == SANDBOX_PAUSED;
}

static bool makes_snapshot(const struct order *order)
{
	return order->kind == ORDER_SNAPSHOT || order->kind == ORDER_FORK ||
	       order->kind == ORDER_COPY_DISK;
}

static struct queued_order *enqueue(struct sandbox *sandbox, const struct order *order)
{
	struct queued_order *queued = xcalloc(1, sizeof(*queued));

	queued->sandbox = sandbox;
	queued->order = *order;
	json_incref(order->network);
	if (*order->snapshot_id)
		queued->snapshot =
			hold_take(sandbox->core->node, PATH_SNAPSHOTS, order->snapshot_id);
	TAILQ_INSERT_TAIL(&sandbox->orders, queued, link);
	return queued;
}

static void dequeue(struct sandbox *sandbox, const struct error *failure)
{
	struct queued_order *queued = current(sandbox);
	enum order_kind kind = queued->order.kind;

	TAILQ_REMOVE(&sandbox->orders, queued, link);
	/*
	 * What a fork saves has no row, and lasts only until the copies have started. If a
	 * cluster's database has not answered, the sweep finds out whether a snapshot has one.
	 */
	if (makes_snapshot(&queued->order) &&
	    !(kind == ORDER_SNAPSHOT && failure && failure->code == FAULT_PASSING) &&
	    (failure || (kind != ORDER_SNAPSHOT && !queued->order.is_for_other_node)))
		queued->snapshot->doomed = true;
	waiters_finish(&queued->waiters, failure);
	hold_release(&queued->snapshot);
	json_decref(queued->order.network);
	free(queued->resolved);
	sandbox_row_free(&queued->renewed);
	free(queued);
}

void orders_fail_all(struct sandbox *sandbox, const struct error *failure)
{
	while (current(sandbox))
		dequeue(sandbox, failure);
}

static void finish(struct sandbox *sandbox, const struct error *failure)
{
	struct error deleted = { FAULT_CONFLICT, SANDBOX_DELETED_MEANWHILE };
	bool is_saved = !failure && makes_snapshot(&current(sandbox)->order);

	if (failure)
		log_line("sandbox %s: %s", sandbox->row.id, failure->text);
	sandbox->busy = true;
	sandbox->phase = PHASE_NONE;
	dequeue(sandbox, sandbox->row.state == SANDBOX_DELETING && !is_saved ? &deleted : failure);
	life_end_step(sandbox);
}

static int do_pause(struct job *job, struct error *err)
{
	return launch_pause(&sandbox_of(job)->machine, err);
}

static void on_paused(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	if (!failure)
		life_note(sandbox, EVENT_PAUSE, "");
	finish(sandbox, failure);
}

static void begin_pause(struct sandbox *sandbox)
{
	struct error err;

	if (was_paused(sandbox)) {
		finish(sandbox, NULL);
	} else if (sandbox_require_running(&sandbox->row, &err) < 0) {
		finish(sandbox, &err);
	} else {
		sandbox->phase = PHASE_PAUSING;
		life_start_job(sandbox, do_pause, on_paused);
	}
}

static void on_relaunched(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	if (failure && life_has_monitor(sandbox) && !sandbox->outcome.is_left_paused)
		life_note(sandbox, life_event_to(current(sandbox)->state_before), "");
	else
		life_note_relaunch(sandbox, failure);
	finish(sandbox, failure);
}

/* One that is moving has counted towards its quota all the while. */
static int admit_resume(struct sandbox *sandbox, struct error *err)
{
	uint64_t memory_mib = sandbox->row.spec.memory_mib;

	if (was_paused(sandbox))
		return 0;
	if (current(sandbox)->order.is_move)
		return quota_admit_disk(sandbox->core->store, sandbox->row.account, 0, err)
			       ?: life_admit(sandbox->core, 1, memory_mib, err);
	return quota_admit_resume(sandbox->core->store, &sandbox->row, err)
		       ?: life_admit_new(sandbox->core, 1, memory_mib, err);
}

/* Stored first: a daemon that dies half way leaves it to the next one to finish. */
static void begin_resume(struct sandbox *sandbox)
{
	struct error err;

	sandbox->idle.is_quiet = false;
	if (current(sandbox)->order.is_for_idleness && !sandbox_is_asleep(&sandbox->row)) {
		finish(sandbox, sandbox_require_running(&sandbox->row, &err) < 0 ? &err : NULL);
		return;
	}
	/* It may have been left frozen by a save that went wrong. */
	if (sandbox->row.state == SANDBOX_RUNNING) {
		life_start_job(sandbox, life_relaunch, on_relaunched);
		return;
	}
	if (life_has_expired(sandbox) && !current(sandbox)->order.is_move)
		life_begin_lifetime(sandbox);

	bool stays_paused = current(sandbox)->order.is_move && sandbox->row.moves_paused;

	if (admit_resume(sandbox, &err) < 0 || life_change(sandbox, EVENT_RESUME, "", &err) < 0) {
		finish(sandbox, &err);
		return;
	}
	if (stays_paused)
		life_note(sandbox, EVENT_PAUSE, "");
	/* What was uploaded was only for the stop, where no earlier state may be kept. */
	if (sandbox->core->cluster &&
	    (sandbox->row.spec.snapshots_off || life_has_zero_retention(sandbox))) {
		archive_rows_forget(sandbox->core->store, sandbox->row.id, &err);
		core_wake(sandbox->core, CHORE_COLLECTION);
	}
	sandbox->before_job.must_not_stop |= stays_paused;
	sandbox->phase = PHASE_STARTING;
	life_start_job(sandbox, life_relaunch, on_relaunched);
}

static int do_stop(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);
	const struct order *order = &current(sandbox)->order;

	if (!order->compulsion && !current(sandbox)->deletes)
		return launch_stop(&sandbox->machine, was_paused(sandbox), !order->drops_memory,
				   &sandbox->outcome, err);
	launch_stop_anyway(&sandbox->machine, !order->drops_memory, &sandbox->outcome);
	return 0;
}

static void on_stopped(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	const char *compulsion = current(sandbox)->order.is_for_idleness
					 ? STOPPED_AS_IDLE
					 : current(sandbox)->order.compulsion;
	const char *note = current(sandbox)->deletes ? DELETED_BY_STOP : sandbox->outcome.note;
	autofree char *reason =
		xasprintf("%s%s%s", compulsion ?: "", compulsion && *note ? "; " : "", note);
	if (!sandbox_state_is_up(sandbox->row.state) && *note)
		life_note(sandbox, life_event_to(sandbox->row.state), note);
	else if (!life_has_monitor(sandbox) && sandbox_state_is_up(sandbox->row.state))
		life_note(sandbox, current(sandbox)->order.is_expiry ? EVENT_EXPIRE : EVENT_STOP,
			  reason);
	finish(sandbox, failure);
}

static void begin_stop(struct sandbox *sandbox)
{
	bool is_due = !current(sandbox)->order.is_for_idleness || idle_has_lasted(sandbox);

	sandbox->idle.is_quiet = false;
	if (!is_due) {
		finish(sandbox, NULL);
		return;
	}
	/* From now on only a resume wakes it. */
	if (sandbox_is_asleep(&sandbox->row))
		life_note(sandbox, EVENT_STOP, "");
	current(sandbox)->deletes =
		!current(sandbox)->order.is_move && life_read_zero_retention(sandbox) > 0;
	current(sandbox)->order.drops_memory |= current(sandbox)->deletes;
	if (life_has_monitor(sandbox)) {
		sandbox->phase = PHASE_STOPPING;
	} else if (!current(sandbox)->order.drops_memory) {
		finish(sandbox, NULL);
		return;
	}
	life_start_job(sandbox, do_stop, on_stopped);
}

static bool is_automatic(const struct order *order)
{
	return order->kind == ORDER_SNAPSHOT && !*order->snapshot_name;
}

static int do_snapshot(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct queued_order *queued = current(sandbox);
	const struct order *order = &queued->order;
	enum capture_kind kind = order->kind == ORDER_FORK ? CAPTURE_FORK
				 : !*order->snapshot_name  ? CAPTURE_DISK
							   : CAPTURE_SNAPSHOT;

	return launch_snapshot(&sandbox->machine, was_paused(sandbox), kind, order->snapshot_id,
			       &queued->has_memory, err);
}

/* Before and after, since the account's snapshots, settings and access change meanwhile. */
static int admit_snapshot(struct sandbox *sandbox, struct error *err)
{
	const struct order *order = &current(sandbox)->order;
	const struct sandbox_row *row = &sandbox->row;
	struct account_row account = { 0 };
	struct store *store = sandbox->core->store;

	if (order->kind != ORDER_SNAPSHOT)
		return 0;
	if (account_rows_get(store, row->account, &account, err) < 0)
		return -1;
	if (account.snapshots_off)
		return fault_set(err, FAULT_CONFLICT, "snapshots were turned off in the meantime");
	if (!is_automatic(order) &&
	    quota_admit_disk(store, row->account, row->spec.disk_mib + row->spec.memory_mib, err) <
		    0)
		return -1;
	return access_rows_copy(store, row->id, order->snapshot_id, err);
}

static void on_snapshot_made(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct queued_order *queued = current(sandbox);
	struct error err;

	if (!failure && queued->order.kind == ORDER_SNAPSHOT &&
	    (admit_snapshot(sandbox, &err) < 0 ||
	     snapshots_add(sandbox->core, &sandbox->row, &queued->order, queued->has_memory, &err) <
		     0))
		failure = &err;
	if (is_automatic(&queued->order))
		sandbox->next_snapshot_ns = 0;
	finish(sandbox, failure);
}

static void begin_snapshot(struct sandbox *sandbox)
{
	const struct order *order = &current(sandbox)->order;
	struct error err = { FAULT_CONFLICT, "its environment was upgraded meanwhile; ask again" };

	if ((order->kind == ORDER_FORK &&
	     order->environment_version != sandbox->row.spec.environment.version) ||
	    admit_snapshot(sandbox, &err) < 0)
		finish(sandbox, &err);
	else
		life_start_job(sandbox, do_snapshot, on_snapshot_made);
}

static int do_roll_back(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct queued_order *queued = current(sandbox);
	struct machine *machine = &sandbox->machine;

	if ((queued->has_lost_secret && snapshot_make_stale(queued->order.snapshot_id, err) < 0) ||
	    launch_roll_back(machine, queued->order.snapshot_id, err) < 0)
		return -1;
	if (was_paused(sandbox) && sandbox->before_job.must_not_stop)
		return launch_paused_again(machine, &sandbox->row, &sandbox->outcome, err);
	if (queued->state_before != SANDBOX_RUNNING)
		return 0;
	return launch_again(machine, &sandbox->row, false, &sandbox->outcome, err);
}

/* One that was not running waits, stopped if it may be, to be resumed at the snapshot's moment. */
static void on_rolled_back(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	if (current(sandbox)->state_before == SANDBOX_RUNNING ||
	    (was_paused(sandbox) && sandbox->before_job.must_not_stop))
		life_note_relaunch(sandbox, failure);
	else if (!life_has_monitor(sandbox) && (!failure || was_paused(sandbox)))
		life_note(sandbox, EVENT_STOP, failure ? failure->text : "");
	finish(sandbox, failure);
}

/* An upgrade may have reached the sandbox, and not yet the snapshot. */
static void begin_roll_back(struct sandbox *sandbox)
{
	const char *id = current(sandbox)->order.snapshot_id;
	struct error err = { FAULT_CONFLICT, "the snapshot was deleted in the meantime" };

	struct store *store = sandbox->core->store;
	autosnapshot struct snapshot_row snapshot = { 0 };
	int has_lost = 0;

	if ((sandbox->row.spec.has_held_secrets &&
	     (snapshot_rows_get(store, id, &snapshot, &err) <= 0 ||
	      (has_lost = spec_upgrade(store, snapshot.account, &snapshot.spec, &err)) < 0)) ||
	    access_rows_copy(store, id, sandbox->row.id, &err) < 0) {
		finish(sandbox, &err);
		return;
	}
	current(sandbox)->has_lost_secret = has_lost;
	sandbox->core->owes_withdrawals = true;
	sandbox->before_job.must_not_stop = life_has_zero_retention(sandbox);
	sandbox->phase = life_has_monitor(sandbox) ? PHASE_STOPPING : PHASE_NONE;
	life_start_job(sandbox, do_roll_back, on_rolled_back);
}

static int do_set_network(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct queued_order *queued = current(sandbox);

	life_sync(sandbox, err); /* a policy takes effect even so */
	if (machine_apply_policy(&sandbox->machine, &sandbox->row.spec, queued->resolved,
				 queued->resolved_count, err) < 0)
		return error_prefix(err,
				    "the change is stored, but not in force; ask for it again");
	if (machine_limit_network(&sandbox->machine, err) < 0)
		return -1;
	/* One that is paused gets it when it resumes. */
	if (sandbox->lacks_trust && !was_paused(sandbox) &&
	    launch_give_trust(&sandbox->machine, &sandbox->row, err) < 0)
		return error_prefix(err,
				    "the change is in force, but the guest did not take the CA "
				    "that it needs; ask for it again");
	return 0;
}

static void on_network_set(struct job *job, const struct error *failure)
{
	sandbox_of(job)->lacks_trust &= !!failure;
	finish(sandbox_of(job), failure);
}

/* A port that it has hosted by itself is a way out, which only the whole internet makes harmless.
 */
static int end_own_ports_unless_open(struct sandbox *sandbox, json_t *change, struct error *err)
{
	struct sandbox_spec spec = spec_copy(&sandbox->row.spec);
	int ended = spec_read_network(change, &spec, err);

	if (ended == 0 && !policy_is_open(&spec.network))
		ended = port_rows_delete_from_inside(sandbox->core->store, sandbox->row.id, err);
	spec_free(&spec);
	if (ended > 0)
		sandbox->core->ways->review_ports(sandbox->core, sandbox->row.id);
	return MIN(ended, 0);
}

static bool needs_trust(const struct sandbox *sandbox, const struct sandbox_spec *spec)
{
	struct firewall_needs needs = node_firewall_needs(sandbox->core->node, spec);

	return firewall_needs_trust(&needs);
}

static void begin_set_network(struct sandbox *sandbox)
{
	struct queued_order *queued = current(sandbox);
	struct sandbox_spec spec = spec_copy(&sandbox->row.spec);
	struct error err;
	if (spec_read_network(queued->order.network, &spec, &err) < 0 ||
	    (queued->order.is_from_inside &&
	     spec_require_no_looser(&spec, &sandbox->row.spec, &err) < 0) ||
	    life_store_spec(sandbox, &spec, &err) < 0) {
		spec_free(&spec);
		early_policy_settle(sandbox, false);
		finish(sandbox, &err);
		return;
	}
	sandbox->lacks_trust |=
		needs_trust(sandbox, &spec) && !needs_trust(sandbox, &sandbox->row.spec);
	spec_free(&sandbox->row.spec);
	sandbox->row.spec = spec;
	early_policy_settle(sandbox, true);
	egress_review(sandbox);
	if (!life_has_monitor(sandbox)) {
		finish(sandbox, NULL);
		return;
	}
	queued->resolved = xcalloc(NET_RESOLVED_MAX, sizeof(*queued->resolved));
	queued->resolved_count =
		resolved_list(&sandbox->dns.resolved, &spec.network, queued->resolved);
	life_start_job(sandbox, do_set_network, on_network_set);
}

static int do_renew(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct queued_order *queued = current(sandbox);

	const struct sandbox_spec *spec = &queued->renewed.spec;

	if (launch_renew(&sandbox->machine, &queued->renewed, queued->has_lost_secret,
			 &sandbox->outcome, err) < 0)
		return -1;
	if (!life_has_monitor(sandbox) ||
	    (!spec_secret_ports(spec) && !spec_secret_ports(&sandbox->row.spec)))
		return 0;
	return machine_apply_policy(&sandbox->machine, spec, NULL, 0, err);
}

/* Stored last, so that after a crash it is all done again. */
static void on_renewed(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct queued_order *queued = current(sandbox);
	bool has_lost_monitor =
		sandbox_state_is_up(queued->state_before) && !life_has_monitor(sandbox);
	const char *note = failure ? failure->text : sandbox->outcome.note;
	struct error err;

	if (has_lost_monitor || (!failure && *note))
		life_note(sandbox,
			  has_lost_monitor ? EVENT_STOP : life_event_to(queued->state_before),
			  note);
	if (queued->renewed.spec.monitoring_off)
		net_log_remove(sandbox->row.id);
	if (!failure && life_store_spec(sandbox, &queued->renewed.spec, &err) < 0)
		failure = &err;
	if (!failure) {
		spec_free(&sandbox->row.spec);
		sandbox->row.spec = spec_copy(&queued->renewed.spec);
		early_policy_renew(sandbox);
		egress_review(sandbox);
	}
	core_wake_within(sandbox->core, CHORE_PURGE, PURGE_SOON_MS);
	finish(sandbox, failure);
}

static void begin_renew(struct sandbox *sandbox)
{
	struct queued_order *queued = current(sandbox);
	struct sandbox_spec *spec = &queued->renewed.spec;
	struct account_row account = { 0 };
	struct store *store = sandbox->core->store;
	struct error err;

	queued->renewed = sandbox->row;
	*spec = spec_copy(spec);

	int has_lost = account_rows_get(store, sandbox->row.account, &account, &err) < 0
			       ? -1
			       : spec_upgrade(store, sandbox->row.account, spec, &err);

	/* An earlier upload would keep what this removes. */
	if (has_lost < 0 || ((has_lost || account.monitoring_off || account.snapshots_off) &&
			     archive_rows_forget(store, sandbox->row.id, &err) < 0)) {
		finish(sandbox, &err);
		return;
	}
	spec->snapshots_off |= account.snapshots_off;
	spec->monitoring_off |= account.monitoring_off;
	queued->has_lost_secret = has_lost;
	if (copies_are_gone(sandbox->core, sandbox->row.id)) {
		finish(sandbox, life_store_spec(sandbox, spec, &err) < 0 ? &err : NULL);
		return;
	}
	sandbox->phase =
		life_has_monitor(sandbox) && !was_paused(sandbox) ? PHASE_STARTING : PHASE_NONE;
	life_start_job(sandbox, do_renew, on_renewed);
}

static void on_copies_progress(struct waiter *waiter, const char *message)
{
	waiters_progress(&container_of(waiter, struct queued_order, for_copies)->waiters, message);
}

static void on_copies_provided(struct waiter *waiter, const struct error *failure)
{
	struct sandbox *sandbox = container_of(waiter, struct queued_order, for_copies)->sandbox;

	sandbox->busy = false;
	if (failure)
		finish(sandbox, failure);
	else
		life_advance(sandbox);
}

/* In a cluster. One that is up has its own folder and its volumes already. */
static bool provide_copies(struct sandbox *sandbox)
{
	struct queued_order *queued = current(sandbox);
	const struct order *order = &queued->order;
	const struct sandbox_spec *spec = &sandbox->row.spec;
	bool changes = order->kind == ORDER_RESUME || order->kind == ORDER_ROLL_BACK ||
		       order->kind == ORDER_RENEW || order->drops_memory;
	autojson json_t *wanted = json_array();

	queued->has_copies = true;
	if (order->kind == ORDER_RENEW && copies_are_gone(sandbox->core, sandbox->row.id))
		return true;
	if (sandbox_state_is_at_rest(sandbox->row.state) && (changes || makes_snapshot(order))) {
		if (!copies_have_newest(sandbox->core, PATH_SANDBOXES, sandbox->row.id))
			copies_want_image(wanted, spec, COPY_IF_AT_HAND);
		json_object_set_new(copies_want(wanted, PATH_SANDBOXES, sandbox->row.id,
						changes ? COPY_TO_CHANGE : COPY_TO_READ),
				    "image", json_string(spec->image_id));
		if (order->kind == ORDER_RESUME)
			copies_want_volumes(wanted, spec);
	}
	if (order->kind == ORDER_ROLL_BACK)
		json_object_set_new(
			copies_want(wanted, PATH_SNAPSHOTS, order->snapshot_id, COPY_TO_READ),
			"image", json_string(spec->image_id));
	queued->for_copies = (struct waiter){ on_copies_progress, .on_done = on_copies_provided };
	if (copies_provide(sandbox->core, wanted, &queued->for_copies))
		return true;
	sandbox->busy = true;
	if (order->kind == ORDER_RESUME)
		sandbox->phase = PHASE_STARTING;
	return false;
}

void orders_begin_first(struct sandbox *sandbox)
{
	struct queued_order *queued = current(sandbox);

	if (sandbox->core->cluster && !queued->has_copies && !provide_copies(sandbox))
		return;

	queued->state_before = sandbox->row.state;
	switch (queued->order.kind) {
	case ORDER_PAUSE:
		begin_pause(sandbox);
		break;
	case ORDER_RESUME:
		begin_resume(sandbox);
		break;
	case ORDER_STOP:
		begin_stop(sandbox);
		break;
	case ORDER_SET_NETWORK:
		begin_set_network(sandbox);
		break;
	case ORDER_ROLL_BACK:
		begin_roll_back(sandbox);
		break;
	case ORDER_RENEW:
		begin_renew(sandbox);
		break;
	default:
		begin_snapshot(sandbox);
	}
}

uint64_t orders_add_due(struct sandbox *sandbox)
{
	const struct sandbox_row *row = &sandbox->row;
	uint64_t now = clock_wall_ns(), *next = &sandbox->next_snapshot_ns;
	struct order snapshot = { .kind = ORDER_SNAPSHOT };

	if (life_has_expired(sandbox) && !current(sandbox)) {
		enqueue(sandbox,
			&(struct order){ ORDER_STOP,
					 row->ephemeral || !text_equal(row->spec.on_expiry, "stop"),
					 .is_expiry = true, .compulsion = LIFETIME_ENDED });
		return 0;
	}
	if (!row->spec.auto_snapshot_ms || row->spec.snapshots_off ||
	    row->state != SANDBOX_RUNNING || row->ephemeral)
		return row->expires_ns;
	if (!*next)
		*next = now + row->spec.auto_snapshot_ms * NS_PER_MS;
	if (*next <= now && !current(sandbox)) {
		random_hex(snapshot.snapshot_id, MACHINE_ID_DIGITS);
		enqueue(sandbox, &snapshot);
	}
	return row->expires_ns ? MIN(row->expires_ns, *next) : *next;
}

void sandbox_order(struct core *core, const struct sandbox_row *row, const struct order *order,
		   struct waiter *waiter)
{
	static const struct error too_many = { FAULT_UNAVAILABLE,
					       "256 requests wait for it; try again later" };
	static const struct error moved = {
		FAULT_PASSING, "the sandbox is moving to another node; try again shortly"
	};

	if (!core_owns(core, row)) {
		waiter->on_done(waiter, &moved);
		return;
	}

	struct sandbox *sandbox = life_get(core, row);
	struct queued_order *queued;
	unsigned count = 0;
	struct error err;

	TAILQ_FOREACH(queued, &sandbox->orders, link) {
		if (++count == ORDERS_MAX) {
			waiter->on_done(waiter, &too_many);
			return;
		}
	}
	/* Its requests never wait, where they could hold up or undo its owner's. */
	if (order->is_from_inside && (life_is_being_changed(sandbox) || row->is_moving)) {
		waiter->on_done(waiter, &(struct error){ FAULT_CONFLICT, SANDBOX_BEING_CHANGED });
		return;
	}
	if (order->kind == ORDER_SET_NETWORK &&
	    end_own_ports_unless_open(sandbox, order->network, &err) < 0) {
		waiter->on_done(waiter, &err);
		life_advance(sandbox);
		return;
	}
	waiters_add(&enqueue(sandbox, order)->waiters, waiter);
	/* What it asks for itself has yet to be checked for being no looser. */
	if (order->kind == ORDER_SET_NETWORK && !order->is_from_inside && (count || sandbox->busy))
		early_policy_apply(sandbox);
	life_advance(sandbox);
}

bool sandbox_insist(struct core *core, const struct sandbox_row *row, const struct order *order)
{
	struct sandbox *sandbox = life_get(core, row);
	struct queued_order *queued;

	TAILQ_FOREACH(queued, &sandbox->orders, link)
		if (queued->order.kind == order->kind &&
		    !queued->order.compulsion == !order->compulsion)
			return false;
	enqueue(sandbox, order);
	life_advance(sandbox);
	return true;
}
