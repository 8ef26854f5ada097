#include "api/core/lifecycle/sandbox.h"

#include <inttypes.h>

#include "api/core/lifecycle/ceilings.h"
#include "api/core/lifecycle/early_policy.h"
#include "api/core/lifecycle/life.h"
#include "api/core/lifecycle/snapshots.h"
#include "api/store/account_rows.h"
#include "api/store/sandbox_rows.h"

/* So that at a start or a stop, sandboxes do not all compete for the CPU or the last free space. */
#define TURNS_AT_ONCE 4
#define RELAUNCH_RETRY_NS (10 * NS_PER_S)
/* Deadlines are on the wall clock, which can be stepped. */
#define SLEEP_NS_MAX (600 * NS_PER_S)

static unsigned turns_taken;

struct sandbox *life_find(struct core *core, const char *id)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if (text_equal(sandbox->row.id, id))
			return sandbox;
	return NULL;
}

struct sandbox *life_add(struct core *core, const struct sandbox_row *row)
{
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

	sandbox->core = core;
	sandbox->row = *row;
	sandbox->row.spec = spec_copy(&row->spec);
	sandbox->machine =
		(struct machine){ core->node, sandbox->row.id, &sandbox->row.spec, .pidfd = -1 };
	TAILQ_INIT(&sandbox->orders);
	TAILQ_INSERT_TAIL(&core->sandboxes, sandbox, link);
	return sandbox;
}

struct sandbox *life_get(struct core *core, const struct sandbox_row *row)
{
	return life_find(core, row->id) ?: life_add(core, row);
}

static void stop_watching(struct sandbox *sandbox)
{
	if (sandbox->wake)
		event_free(sandbox->wake);
	sandbox->wake = NULL;
}

static void close_inside(struct sandbox *sandbox)
{
	if (sandbox->inside)
		sandbox->core->ways->close_inside(sandbox->inside);
	sandbox->inside = NULL;
}

static void forget(struct sandbox *sandbox)
{
	TAILQ_REMOVE(&sandbox->core->sandboxes, sandbox, link);
	stop_watching(sandbox);
	close_inside(sandbox);
	idle_forget(sandbox);
	early_policy_drop(sandbox);
	resolved_free(&sandbox->dns.resolved);
	hold_release(&sandbox->source);
	template_release(sandbox->core->node, &sandbox->template);
	if (sandbox->row.state != SANDBOX_DELETING || spec_writes_volume(&sandbox->row.spec))
		core_wake(sandbox->core, CHORE_UPLOADS);
	sandbox_row_free(&sandbox->row);
	free(sandbox);
}

int life_read_zero_retention(const struct sandbox *sandbox)
{
	struct account_row account;
	int found = account_rows_get(sandbox->core->store, sandbox->row.account, &account,
				     &(struct error){ 0 });

	return found > 0 ? account.zero_retention : found;
}

bool life_has_zero_retention(const struct sandbox *sandbox)
{
	return life_read_zero_retention(sandbox) != 0;
}

uint64_t life_count_guests(const struct core *core, uint64_t *memory_mib)
{
	const struct sandbox *sandbox;
	uint64_t count = 0;

	*memory_mib = 0;
	TAILQ_FOREACH(sandbox, &core->sandboxes, link) {
		if (sandbox_state_is_up(sandbox->row.state)) {
			*memory_mib += sandbox->row.spec.memory_mib;
			count++;
		}
	}
	return count;
}

int life_admit_new(struct core *core, unsigned count, uint64_t memory_mib, struct error *err)
{
	if (core->cluster && core->cluster->draining)
		return fault_set(err, FAULT_UNAVAILABLE,
				 "this node is being drained, and no other has room; stop some "
				 "sandboxes, or have the operator add a node");
	return life_admit(core, count, memory_mib, err);
}

int life_admit(struct core *core, unsigned count, uint64_t memory_mib, struct error *err)
{
	uint64_t promised, limit = settings_memory_limit_mib(core->settings);

	if (count + life_count_guests(core, &promised) > MONITORS_MAX)
		return fault_set(err, FAULT_UNAVAILABLE,
				 "at most %d sandboxes can run at once; stop some", MONITORS_MAX);
	if (promised + count * memory_mib > limit)
		return fault_set(err, FAULT_UNAVAILABLE,
				 "this needs %" PRIu64 " MiB of memory, and sandboxes have %" PRIu64
				 " of the host's %" PRIu64
				 " already; stop some, or have the operator raise the setting "
				 "\"overcommit\"",
				 count * memory_mib, promised, limit);
	return 0;
}

void life_start_job(struct sandbox *sandbox, job_work *work, job_done *done)
{
	stop_watching(sandbox);
	waiter_cancel(&sandbox->template_waiter);
	if (!life_has_monitor(sandbox) && sandbox_state_is_up(sandbox->row.state)) {
		ceilings_admit(sandbox);
		memcpy(sandbox->machine.share, sandbox->share.rates, sizeof(sandbox->share.rates));
	}
	sandbox->busy = true;
	sandbox->before_job.is_paused = sandbox->row.state == SANDBOX_PAUSED;
	sandbox->outcome = (struct launch_outcome){ 0 };
	sandbox->job = (struct job){ .work = work, .done = done };
	job_start(&sandbox->job);
}

int sandbox_require_running(const struct sandbox_row *row, struct error *err)
{
	if (row->state == SANDBOX_RUNNING)
		return 0;
	return fault_set(err, FAULT_WRONG_STATE,
			 "sandbox %s is not running but %s%s%.700s; resume it first",
			 *row->name ? row->name : row->id, sandbox_state_name(row->state),
			 *row->state_reason ? ": " : "", row->state_reason);
}

static void serve_new_dialer(struct sandbox *sandbox)
{
	int fd = optional_take(&sandbox->machine.dialer);

	if (fd < 0)
		return;
	close_inside(sandbox);
	sandbox->inside = sandbox->core->ways->open_inside(sandbox->core, &sandbox->row, fd);
}

/* Those who are told may ask for more, such as a deletion. That waits until all have been. */
void life_end_step(struct sandbox *sandbox)
{
	enum sandbox_state state = sandbox->row.state;
	struct error err;

	serve_new_dialer(sandbox);
	if (sandbox->core->owes_withdrawals)
		core_wake(sandbox->core, CHORE_WITHDRAWALS);
	sandbox->busy = true;
	if (state != SANDBOX_CREATING && state != SANDBOX_DELETING &&
	    (state != SANDBOX_RUNNING || life_has_monitor(sandbox))) {
		sandbox->phase = PHASE_NONE;
		waiters_finish(&sandbox->waiters,
			       sandbox_require_running(&sandbox->row, &err) < 0 ? &err : NULL);
	}
	sandbox->busy = false;
	life_advance(sandbox);
}

void life_advance_all(struct core *core)
{
	for (struct sandbox *next, *sandbox = TAILQ_FIRST(&core->sandboxes); sandbox;
	     sandbox = next) {
		next = TAILQ_NEXT(sandbox, link);
		life_advance(sandbox);
	}
}

int life_relaunch(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);

	life_sync(sandbox, err); /* a guest that is there is taken up even so */
	if (launch_again(&sandbox->machine, &sandbox->row, sandbox->before_job.is_paused,
			 &sandbox->outcome, err) < 0)
		return -1;
	if (life_has_monitor(sandbox) || !sandbox->before_job.must_not_stop)
		return 0;
	return launch_paused_again(&sandbox->machine, &sandbox->row, &sandbox->outcome, err);
}

void life_note_relaunch(struct sandbox *sandbox, const struct error *failure)
{
	sandbox->share.is_in_doubt |= sandbox->outcome.lacks_limits;
	if (failure && sandbox->outcome.is_left_paused) {
		life_note(sandbox, EVENT_PAUSE, failure->text);
		return;
	}
	if (!sandbox->outcome.adopted && !failure)
		sandbox->row.walls = sandbox->core->host->walls;
	else if (life_has_monitor(sandbox) && (failure || !*sandbox->outcome.note))
		return;
	if (failure && fault_is_shortage(failure) && life_has_zero_retention(sandbox)) {
		log_line("sandbox %s: %s; trying again", sandbox->row.id, failure->text);
		sandbox->relaunch_due_ns = clock_wall_ns() + RELAUNCH_RETRY_NS;
		return;
	}
	if (failure)
		life_note(sandbox, fault_is_shortage(failure) ? EVENT_STOP : EVENT_CRASH,
			  failure->text);
	else if (life_has_monitor(sandbox))
		life_note(sandbox, sandbox->before_job.is_paused ? EVENT_PAUSE : EVENT_RESUME,
			  sandbox->outcome.note);
	else
		life_note(sandbox, EVENT_STOP, "it was paused when the daemon stopped");
}

static bool take_turn(struct sandbox *sandbox)
{
	sandbox->holds_turn = turns_taken < TURNS_AT_ONCE;
	turns_taken += sandbox->holds_turn;
	return sandbox->holds_turn;
}

static void end_turn(struct sandbox *sandbox)
{
	struct core *core = sandbox->core;
	bool held = sandbox->holds_turn;

	turns_taken -= held;
	sandbox->holds_turn = false;
	life_end_step(sandbox);
	if (held)
		life_advance_all(core);
}

static void on_relaunched(struct job *job, const struct error *failure)
{
	life_note_relaunch(sandbox_of(job), failure);
	end_turn(sandbox_of(job));
}

static int do_collect(struct job *job, struct error *err)
{
	return machine_collect(&sandbox_of(job)->machine, err);
}

static void on_collected(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	sandbox->monitor = MONITOR_AS_KNOWN;
	machine_leave(&sandbox->machine);
	life_note(sandbox, failure ? EVENT_CRASH : EVENT_STOP,
		  failure ? failure->text : "it powered off or rebooted");
	life_end_step(sandbox);
}

static int do_suspend(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);

	launch_stop_anyway(&sandbox->machine, true, &sandbox->outcome);
	return 0;
}

/* Its row stays as it is, so the next daemon starts it again. */
static void on_suspended(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	machine_leave(&sandbox->machine);
	end_turn(sandbox);
}

static int do_destroy(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);

	/* A power cut could still bring its row back, so its files wait for the next daemon. */
	if (life_sync(sandbox, err) < 0) {
		machine_collect(&sandbox->machine, &(struct error){ 0 });
		return -1;
	}
	launch_destroy(&sandbox->machine);
	if (!sandbox->row.ephemeral)
		store_reserve_space();
	return 0;
}

static void remove_automatic_snapshots(struct sandbox *sandbox)
{
	if (sandbox->row.spec.auto_snapshot_ms)
		snapshots_prune(sandbox->core, sandbox->row.id, 0);
}

static void on_destroyed(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct error err;

	sandbox->core->ways->close_all(sandbox->row.id);
	json_object_del(sandbox->core->listed, sandbox->row.id);
	if (!sandbox->is_foreign)
		remove_automatic_snapshots(sandbox);
	/* A row that stays is marked, and so the next daemon finishes the work. */
	if (failure || (!sandbox->is_foreign &&
			sandbox_rows_delete(sandbox->core->store, sandbox->row.id, &err) < 0)) {
		log_line("delete sandbox %s: %s", sandbox->row.id, (failure ?: &err)->text);
		if (sandbox->core->cluster)
			json_array_append_new(sandbox->core->cluster->undeleted,
					      json_string(sandbox->row.id));
	}

	core_wake_within(sandbox->core, CHORE_PURGE,
			 sandbox->row.ephemeral ? PURGE_LATER_MS : PURGE_SOON_MS);
	forget(sandbox);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	struct sandbox *sandbox = context;

	if (what & EV_READ)
		sandbox->monitor = MONITOR_HAS_EXITED;
	life_advance(sandbox);
}

static void watch(struct sandbox *sandbox, uint64_t due_ns)
{
	uint64_t now = clock_wall_ns(), wait = MIN(due_ns - MIN(due_ns, now), SLEEP_NS_MAX);

	stop_watching(sandbox);
	sandbox->wake = event_new(loop_base(), sandbox->machine.pidfd,
				  life_has_monitor(sandbox) ? EV_READ : 0, on_wake, sandbox);
	event_add(sandbox->wake,
		  due_ns ? &(struct timeval){ wait / NS_PER_S, wait % NS_PER_S / 1000 } : NULL);
}

/* Tells all who wait for it. Whatever they ask for in return waits for the caller. */
static void turn_away(struct sandbox *sandbox, enum fault fault, const char *why)
{
	struct error failure = { .code = fault };
	bool was_busy = sandbox->busy;

	copy_text(failure.text, why);
	sandbox->busy = true;
	if (sandbox->batch)
		batch_fail(sandbox->batch, &failure);
	waiters_finish(&sandbox->waiters, &failure);
	if (!was_busy)
		orders_fail_all(sandbox, &failure);
	sandbox->busy = was_busy;
}

static void relaunch_in_turn(struct sandbox *sandbox)
{
	bool may_have_monitor = sandbox->monitor == MONITOR_MAY_BE_LEFT;

	sandbox->phase = PHASE_STARTING;
	if (!may_have_monitor && life_has_expired(sandbox)) {
		life_note(sandbox, EVENT_EXPIRE, LIFETIME_ENDED);
		life_end_step(sandbox);
	} else if (sandbox->relaunch_due_ns > clock_wall_ns()) {
		watch(sandbox, sandbox->relaunch_due_ns);
	} else if (may_have_monitor || take_turn(sandbox)) {
		/* An adoption needs no turn, or a few stalling guests could hold up the rest. */
		sandbox->monitor = MONITOR_AS_KNOWN;
		sandbox->before_job.must_not_stop = life_has_zero_retention(sandbox);
		life_start_job(sandbox, life_relaunch, on_relaunched);
	}
}

static void leave_running(struct sandbox *sandbox)
{
	stop_watching(sandbox);
	machine_leave(&sandbox->machine);
	forget(sandbox);
}

static void wind_down(struct sandbox *sandbox)
{
	if (sandbox->core->leaves_sandboxes_running)
		leave_running(sandbox);
	else if (sandbox->monitor == MONITOR_MAY_BE_LEFT)
		relaunch_in_turn(sandbox);
	else if (!life_has_monitor(sandbox))
		forget(sandbox);
	else if (take_turn(sandbox))
		life_start_job(sandbox, do_suspend, on_suspended);
}

static int do_set_share(struct job *job, struct error *err)
{
	return machine_limit_both(&sandbox_of(job)->machine, err);
}

static void on_share_set(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	sandbox->share.is_being_set = false;
	sandbox->share.is_in_doubt = sandbox->share.is_refused = failure;
	if (failure)
		core_wake_within(sandbox->core, CHORE_CEILINGS, CEILINGS_ROUND_MS);
	life_end_step(sandbox);
}

static void set_share(struct sandbox *sandbox)
{
	memcpy(sandbox->machine.share, sandbox->share.rates, sizeof(sandbox->share.rates));
	sandbox->share.is_being_set = true;
	life_start_job(sandbox, do_set_share, on_share_set);
}

static void carry_on(struct sandbox *sandbox)
{
	uint64_t due_ns = life_has_monitor(sandbox) ? orders_add_due(sandbox) : 0;

	if (life_has_monitor(sandbox))
		idle_watch(sandbox);

	/* Turn about with orders, so that neither can keep the other waiting. */
	bool is_shares_turn = TAILQ_EMPTY(&sandbox->orders) || sandbox->job.work != do_set_share;

	if (life_has_monitor(sandbox) && life_owes_share(sandbox) && is_shares_turn)
		set_share(sandbox);
	else if (!TAILQ_EMPTY(&sandbox->orders))
		orders_begin_first(sandbox);
	else if (life_has_monitor(sandbox))
		watch(sandbox, due_ns);
	else if (!sandbox->is_unstored)
		forget(sandbox);
}

void life_advance(struct sandbox *sandbox)
{
	bool stopping = sandbox->core->stopping;

	if (sandbox->busy)
		return;
	if (stopping)
		turn_away(sandbox, FAULT_UNAVAILABLE, "the daemon is stopping");
	else if (sandbox->row.state == SANDBOX_DELETING)
		turn_away(sandbox, FAULT_CONFLICT, SANDBOX_DELETED_MEANWHILE);

	enum sandbox_state state = sandbox->row.state;

	if (state == SANDBOX_DELETING || (stopping && sandbox->row.ephemeral))
		life_start_job(sandbox, do_destroy, on_destroyed);
	else if (sandbox->monitor == MONITOR_HAS_EXITED)
		life_start_job(sandbox, do_collect, on_collected);
	else if (stopping)
		wind_down(sandbox);
	else if (state == SANDBOX_CREATING)
		batch_advance(sandbox);
	else if (sandbox_state_is_up(state) && !life_has_monitor(sandbox))
		relaunch_in_turn(sandbox);
	else
		carry_on(sandbox);
}

int sandbox_delete(struct core *core, const struct sandbox_row *row, struct error *err)
{
	if (!core_owns(core, row))
		return life_condemn(core, row, err);

	struct sandbox *sandbox = life_get(core, row);
	/* Its volumes outlive it, and so must get what is still in its memory. */
	bool must_write_out =
		sandbox->row.state != SANDBOX_CREATING && spec_writes_volume(&row->spec);
	int result = 0;

	/* A restart deletes these whatever their row says. */
	if (row->ephemeral || sandbox->row.state == SANDBOX_CREATING)
		life_note(sandbox, EVENT_DELETE, "");
	else
		result = life_change(sandbox, EVENT_DELETE, "", err);
	if (result == 0) {
		/* Or a job that waits for a stalled guest would keep it until its time limit. */
		if (sandbox->busy && !must_write_out)
			machine_kill(&sandbox->machine);
		sandbox->core->ways->close_all(sandbox->row.id);
		remove_automatic_snapshots(sandbox);
		turn_away(sandbox, FAULT_CONFLICT, SANDBOX_DELETED_MEANWHILE);
	}
	life_advance(sandbox);
	return result;
}

int sandbox_set_expiry(struct core *core, struct sandbox_row *row, uint64_t expires_ns,
		       struct error *err)
{
	struct sandbox *sandbox = life_find(core, row->id);

	row->expires_ns = expires_ns;
	if (sandbox_rows_update(core->store, row, err) < 0)
		return -1;
	if (sandbox) {
		sandbox->row.expires_ns = expires_ns;
		life_advance(sandbox);
	}
	return 0;
}
