#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "api/account/ceilings.h"
#include "api/account/janitor.h"
#include "api/account/purge.h"
#include "api/auth/inside.h"
#include "api/auth/withdrawal.h"
#include "api/model/addresses.h"
#include "api/net/ssh_forward.h"
#include "api/proxy/sites.h"
#include "api/sandbox/early_policy.h"
#include "api/sandbox/life.h"
#include "api/sandbox/snapshots.h"
#include "api/store/account_rows.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define MONITOR_EXIT_PANIC 3
#define POWERED_OFF "it powered off or rebooted"
/* So that at a start or a stop, sandboxes do not all compete for the CPU or the last free space. */
#define TURNS_AT_ONCE 4
#define RELAUNCH_RETRY_NS (10 * NS_PER_S)
/* Deadlines are on the wall clock, which can be stepped. */
#define SLEEP_NS_MAX (600 * NS_PER_S)

struct sandbox *life_find(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		if (text_equal(sandbox->row.id, id))
			return sandbox;
	return NULL;
}

struct sandbox *life_add(struct daemon *daemon, const struct sandbox_row *row)
{
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

	sandbox->daemon = daemon;
	sandbox->row = *row;
	sandbox->row.spec = spec_copy(&row->spec);
	sandbox->machine =
		(struct machine){ &daemon->host, sandbox->row.id, &sandbox->row.spec, .pidfd = -1 };
	TAILQ_INIT(&sandbox->orders);
	TAILQ_INSERT_TAIL(&daemon->sandboxes, sandbox, link);
	return sandbox;
}

struct sandbox *life_get(struct daemon *daemon, const struct sandbox_row *row)
{
	return life_find(daemon, row->id) ?: life_add(daemon, row);
}

static void stop_watching(struct sandbox *sandbox)
{
	if (sandbox->wake)
		event_free(sandbox->wake);
	sandbox->wake = NULL;
}

static void forget(struct sandbox *sandbox)
{
	TAILQ_REMOVE(&sandbox->daemon->sandboxes, sandbox, link);
	stop_watching(sandbox);
	inside_close(&sandbox->inside);
	early_policy_drop(sandbox);
	resolved_free(&sandbox->dns.resolved);
	hold_release(&sandbox->source);
	template_release(sandbox->daemon, &sandbox->template);
	sandbox_row_free(&sandbox->row);
	free(sandbox);
}

static struct sandbox_row with_state(const struct sandbox_row *row, enum sandbox_state state,
				     const char *reason)
{
	struct sandbox_row changed = *row;

	changed.state = state;
	snprintf(changed.state_reason, sizeof(changed.state_reason), "%s", reason);
	return changed;
}

/* Field by field, since a job may be reading the others. */
static void take_state(struct sandbox *sandbox, const struct sandbox_row *changed)
{
	sandbox->row.state = changed->state;
	memcpy(sandbox->row.state_reason, changed->state_reason, sizeof(changed->state_reason));
	if (changed->state == SANDBOX_STOPPED || changed->state == SANDBOX_CRASHED)
		janitor_wake(sandbox->daemon);
}

int life_store_state(struct sandbox *sandbox, enum sandbox_state state, const char *reason,
		     struct error *err)
{
	struct sandbox_row changed = with_state(&sandbox->row, state, reason);

	if (sandbox->row.state == SANDBOX_DELETING)
		return 0;
	if (sandbox_rows_update(sandbox->daemon->db, &changed, err) < 0)
		return -1;
	take_state(sandbox, &changed);
	return 0;
}

void life_note_state(struct sandbox *sandbox, enum sandbox_state state, const char *reason)
{
	struct sandbox_row changed = with_state(&sandbox->row, state, reason);
	struct error err;

	if (life_store_state(sandbox, state, reason, &err) == 0)
		return;
	log_line("sandbox %s: %s", sandbox->row.id, err.text);
	take_state(sandbox, &changed);
}

bool life_has_zero_retention(const struct sandbox *sandbox)
{
	struct account_row account;
	struct error ignored;

	return account_rows_get(sandbox->daemon->db, sandbox->row.account, &account, &ignored) >
		       0 &&
	       account.zero_retention;
}

int life_admit(struct daemon *daemon, unsigned count, uint64_t memory_mib, struct error *err)
{
	uint64_t promised = 0, limit = daemon->setup->memory_limit_mib, monitors = count;
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link) {
		if (sandbox->row.state <= SANDBOX_PAUSED) {
			promised += sandbox->row.spec.memory_mib;
			monitors++;
		}
	}
	if (monitors > MONITORS_MAX)
		error_set(err, 0, "at most %d sandboxes can run at once; stop some", MONITORS_MAX);
	else if (promised + count * memory_mib > limit)
		error_set(err, 0,
			  "this needs %" PRIu64 " MiB of memory, and sandboxes have %" PRIu64
			  " of the host's %" PRIu64
			  " already; stop some, or raise the ratio with 'sbx up --overcommit'",
			  count * memory_mib, promised, limit);
	else
		return 0;
	err->code = EAGAIN;
	return -1;
}

void life_start_job(struct sandbox *sandbox, job_work *work, job_done *done)
{
	stop_watching(sandbox);
	waiter_cancel(&sandbox->template_waiter);
	if (!life_has_monitor(sandbox) && sandbox->row.state <= SANDBOX_PAUSED) {
		ceilings_admit(sandbox);
		memcpy(sandbox->machine.share, sandbox->share.rates, sizeof(sandbox->share.rates));
	}
	sandbox->busy = true;
	sandbox->is_paused = sandbox->row.state == SANDBOX_PAUSED;
	sandbox->outcome = (struct launch_outcome){ 0 };
	sandbox->job = (struct job){ .work = work, .done = done };
	job_start(&sandbox->daemon->jobs, &sandbox->job);
}

int sandbox_require_running(const struct sandbox_row *row, struct error *err)
{
	if (row->state == SANDBOX_RUNNING)
		return 0;
	error_set(err, 0, "sandbox %s is not running but %s%s%.700s; 'sbx resume' starts it again",
		  *row->name ? row->name : row->id, sandbox_state_name(row->state),
		  *row->state_reason ? ": " : "", row->state_reason);
	err->code = SANDBOX_WRONG_STATE;
	return -1;
}

static void serve_new_dialer(struct sandbox *sandbox)
{
	int fd = optional_take(&sandbox->machine.dialer);

	if (fd < 0)
		return;
	inside_close(&sandbox->inside);
	sandbox->inside = inside_open(sandbox->daemon, &sandbox->row, fd);
}

/* Those who are told may ask for more, such as a deletion. That waits until all have been. */
void life_end_step(struct sandbox *sandbox)
{
	enum sandbox_state state = sandbox->row.state;
	struct error err;

	serve_new_dialer(sandbox);
	withdrawals_retry(sandbox->daemon);
	sandbox->busy = true;
	if (state != SANDBOX_CREATING && state != SANDBOX_DELETING &&
	    (state != SANDBOX_RUNNING || life_has_monitor(sandbox))) {
		sandbox->transition = NULL;
		waiters_finish(&sandbox->waiters,
			       sandbox_require_running(&sandbox->row, &err) < 0 ? &err : NULL);
	}
	sandbox->busy = false;
	life_advance(sandbox);
}

void life_advance_all(struct daemon *daemon)
{
	for (struct sandbox *next, *sandbox = TAILQ_FIRST(&daemon->sandboxes); sandbox;
	     sandbox = next) {
		next = TAILQ_NEXT(sandbox, link);
		life_advance(sandbox);
	}
}

int life_relaunch(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);

	if (launch_again(&sandbox->machine, &sandbox->row, sandbox->is_paused, &sandbox->outcome,
			 err) < 0)
		return -1;
	if (life_has_monitor(sandbox) || !sandbox->must_not_stop)
		return 0;
	return launch_paused_again(&sandbox->machine, &sandbox->row, &sandbox->outcome, err);
}

void life_note_relaunch(struct sandbox *sandbox, const struct error *failure)
{
	if (!sandbox->outcome.adopted && !failure)
		sandbox->row.walls = sandbox->daemon->setup->walls;
	else if (life_has_monitor(sandbox) && (failure || !*sandbox->outcome.note))
		return;
	if (failure && launch_hit_shortage(failure) && life_has_zero_retention(sandbox)) {
		log_line("sandbox %s: %s; trying again", sandbox->row.id, failure->text);
		sandbox->relaunch_due_ns = clock_wall_ns() + RELAUNCH_RETRY_NS;
		return;
	}
	if (failure)
		life_note_state(sandbox,
				launch_hit_shortage(failure) ? SANDBOX_STOPPED : SANDBOX_CRASHED,
				failure->text);
	else if (life_has_monitor(sandbox))
		life_note_state(sandbox, sandbox->is_paused ? SANDBOX_PAUSED : SANDBOX_RUNNING,
				sandbox->outcome.note);
	else
		life_note_state(sandbox, SANDBOX_STOPPED, "it was paused when the daemon stopped");
}

static bool take_turn(struct sandbox *sandbox)
{
	sandbox->holds_turn = sandbox->daemon->turns_taken < TURNS_AT_ONCE;
	sandbox->daemon->turns_taken += sandbox->holds_turn;
	return sandbox->holds_turn;
}

static void end_turn(struct sandbox *sandbox)
{
	struct daemon *daemon = sandbox->daemon;
	bool held = sandbox->holds_turn;

	daemon->turns_taken -= held;
	sandbox->holds_turn = false;
	life_end_step(sandbox);
	if (held)
		life_advance_all(daemon);
}

static void on_relaunched(struct job *job, const struct error *failure)
{
	life_note_relaunch(sandbox_of(job), failure);
	end_turn(sandbox_of(job));
}

static int do_collect(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);
	int status = machine_end(&sandbox->machine);

	if (status == 0)
		return 0;
	if (status == HELPER_STATUS_UNKNOWN)
		error_set(err, 0, "its monitor exited");
	else if (WIFSIGNALED(status))
		error_set(err, 0, "its monitor was killed by signal %d", WTERMSIG(status));
	else if (WEXITSTATUS(status) == MONITOR_EXIT_PANIC)
		error_set(err, 0, "its kernel panicked");
	else
		error_set(err, 0, "its monitor failed");
	machine_explain(&sandbox->machine, err);
	return -1;
}

static void on_collected(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	sandbox->has_exited = false;
	close_fd(&sandbox->machine.pidfd);
	life_note_state(sandbox, failure ? SANDBOX_CRASHED : SANDBOX_STOPPED,
			failure ? failure->text : POWERED_OFF);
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

	close_fd(&sandbox->machine.pidfd);
	end_turn(sandbox);
}

static int do_destroy(struct job *job, struct error *err)
{
	launch_destroy(&sandbox_of(job)->machine);
	return 0;
}

static void remove_automatic_snapshots(struct sandbox *sandbox)
{
	if (sandbox->row.spec.auto_snapshot_ms)
		snapshots_prune(sandbox->daemon, sandbox->row.id, 0);
}

static void close_ways_in(struct sandbox *sandbox)
{
	sites_forget_sandbox(sandbox->daemon, sandbox->row.id);
	ssh_forward_close(sandbox->daemon, sandbox->row.id);
}

static void on_destroyed(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct error err;

	close_ways_in(sandbox);
	remove_automatic_snapshots(sandbox);
	/* A row that stays is marked, and so the next daemon finishes the work. */
	if (failure || sandbox_rows_delete(sandbox->daemon->db, sandbox->row.id, &err) < 0)
		log_line("delete sandbox %s: %s", sandbox->row.id, (failure ?: &err)->text);
	if (!sandbox->row.ephemeral)
		db_reserve_space();
	purge_within(sandbox->daemon, sandbox->row.ephemeral ? PURGE_LATER_MS : PURGE_SOON_MS);
	forget(sandbox);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	struct sandbox *sandbox = context;

	sandbox->has_exited = what & EV_READ;
	life_advance(sandbox);
}

static void watch(struct sandbox *sandbox, uint64_t due_ns)
{
	uint64_t now = clock_wall_ns(), wait = MIN(due_ns - MIN(due_ns, now), SLEEP_NS_MAX);

	stop_watching(sandbox);
	sandbox->wake = event_new(sandbox->daemon->base, sandbox->machine.pidfd,
				  life_has_monitor(sandbox) ? EV_READ : 0, on_wake, sandbox);
	event_add(sandbox->wake,
		  due_ns ? &(struct timeval){ wait / NS_PER_S, wait % NS_PER_S / 1000 } : NULL);
}

/* Tells all who wait for it. Whatever they ask for in return waits for the caller. */
static void turn_away(struct sandbox *sandbox, int code, const char *why)
{
	bool was_busy = sandbox->busy;
	struct error failure;

	error_set(&failure, 0, "%s", why);
	failure.code = code;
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
	sandbox->transition = "starting";
	if (!sandbox->may_have_monitor && life_has_expired(sandbox)) {
		life_note_state(sandbox, SANDBOX_STOPPED, LIFETIME_ENDED);
		life_end_step(sandbox);
	} else if (sandbox->relaunch_due_ns > clock_wall_ns()) {
		watch(sandbox, sandbox->relaunch_due_ns);
	} else if (sandbox->may_have_monitor || take_turn(sandbox)) {
		/* An adoption needs no turn, or a few stalling guests could hold up the rest. */
		sandbox->may_have_monitor = false;
		sandbox->must_not_stop = life_has_zero_retention(sandbox);
		life_start_job(sandbox, life_relaunch, on_relaunched);
	}
}

static void leave_running(struct sandbox *sandbox)
{
	stop_watching(sandbox);
	close_fd(&sandbox->machine.pidfd);
	forget(sandbox);
}

static void wind_down(struct sandbox *sandbox)
{
	if (sandbox->daemon->leaves_sandboxes_running)
		leave_running(sandbox);
	else if (sandbox->may_have_monitor)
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
		ceilings_retry(sandbox->daemon);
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

	/* Turn about with orders, so that neither can keep the other waiting. */
	bool is_shares_turn = TAILQ_EMPTY(&sandbox->orders) || sandbox->job.work != do_set_share;

	if (life_has_monitor(sandbox) && life_owes_share(sandbox) && is_shares_turn)
		set_share(sandbox);
	else if (!TAILQ_EMPTY(&sandbox->orders))
		orders_begin_first(sandbox);
	else if (life_has_monitor(sandbox))
		watch(sandbox, due_ns);
	else
		forget(sandbox);
}

void life_advance(struct sandbox *sandbox)
{
	bool stopping = sandbox->daemon->stopping;

	if (sandbox->busy)
		return;
	if (stopping)
		turn_away(sandbox, ESHUTDOWN, "the daemon is stopping");
	else if (sandbox->row.state == SANDBOX_DELETING)
		turn_away(sandbox, ECANCELED, SANDBOX_DELETED_MEANWHILE);

	enum sandbox_state state = sandbox->row.state;

	if (state == SANDBOX_DELETING || (stopping && sandbox->row.ephemeral))
		life_start_job(sandbox, do_destroy, on_destroyed);
	else if (sandbox->has_exited)
		life_start_job(sandbox, do_collect, on_collected);
	else if (stopping)
		wind_down(sandbox);
	else if (state == SANDBOX_CREATING)
		batch_advance(sandbox);
	else if (state <= SANDBOX_PAUSED && !life_has_monitor(sandbox))
		relaunch_in_turn(sandbox);
	else
		carry_on(sandbox);
}

int sandbox_delete(struct daemon *daemon, const struct sandbox_row *row, struct error *err)
{
	struct sandbox *sandbox = life_get(daemon, row);
	int result = 0;

	/* A restart deletes these whatever their row says. */
	if (row->ephemeral || sandbox->row.state == SANDBOX_CREATING)
		life_note_state(sandbox, SANDBOX_DELETING, "");
	else
		result = life_store_state(sandbox, SANDBOX_DELETING, "", err);
	if (result == 0) {
		/* Or a job that waits for a stalled guest would keep it until its time limit. */
		if (sandbox->busy)
			machine_kill(&sandbox->machine);
		close_ways_in(sandbox);
		remove_automatic_snapshots(sandbox);
		turn_away(sandbox, ECANCELED, SANDBOX_DELETED_MEANWHILE);
	}
	life_advance(sandbox);
	return result;
}

int sandbox_set_expiry(struct daemon *daemon, struct sandbox_row *row, uint64_t expires_ns,
		       struct error *err)
{
	struct sandbox *sandbox = life_find(daemon, row->id);

	row->expires_ns = expires_ns;
	if (sandbox_rows_update(daemon->db, row, err) < 0)
		return -1;
	if (sandbox) {
		sandbox->row.expires_ns = expires_ns;
		life_advance(sandbox);
	}
	return 0;
}

const char *sandbox_transition(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox = life_find(daemon, id);

	return sandbox && sandbox->row.state != SANDBOX_DELETING ? sandbox->transition : NULL;
}

bool sandbox_is_ready(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox = life_find(daemon, id);

	return sandbox && sandbox->row.state == SANDBOX_RUNNING && !sandbox->transition;
}

bool sandbox_is_being_changed(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox = life_find(daemon, id);

	return sandbox && life_is_being_changed(sandbox);
}

int sandbox_require_undisturbed(struct daemon *daemon, const char *id, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(daemon->db, id, &row, err);

	if (daemon->stopping)
		*err = (struct error){ ESHUTDOWN, "the daemon is stopping" };
	else if (found == 0)
		*err = (struct error){ ECANCELED, SANDBOX_DELETED_MEANWHILE };
	else if (found > 0 && (row.state == SANDBOX_PAUSED ||
			       text_equal(sandbox_transition(daemon, id) ?: "", "pausing")))
		*err = (struct error){ SANDBOX_WRONG_STATE,
				       "the sandbox was paused in the meantime" };
	else if (sandbox_transition(daemon, id) ||
		 (row.state == SANDBOX_STOPPED && !text_equal(row.state_reason, POWERED_OFF)))
		*err = (struct error){ SANDBOX_WRONG_STATE,
				       "the sandbox was stopped in the meantime" };
	else
		return 0;
	return -1;
}

const struct sandbox_row *sandbox_row_at_hand(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox = life_find(daemon, id);

	return sandbox && sandbox->row.state != SANDBOX_DELETING ? &sandbox->row : NULL;
}

uint64_t sandbox_bandwidth_in_force(struct daemon *daemon, const struct sandbox_row *row)
{
	struct sandbox *sandbox = life_find(daemon, row->id);

	return machine_rate(sandbox ? &sandbox->machine : &(struct machine){ .spec = &row->spec },
			    RATE_NETWORK_BYTES);
}

int sandbox_take_connection(struct daemon *daemon, const char *id)
{
	return optional_take(&life_find(daemon, id)->machine.connection);
}

struct cidr sandbox_ipv4_address(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox = life_find(daemon, id);

	if (!sandbox || !sandbox->machine.has_tap)
		return (struct cidr){ 0 };
	return address_of_slot(&daemon->host.net.facts, sandbox->machine.slot);
}

uint64_t sandbox_blocked_queries(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox = life_find(daemon, id);

	return sandbox ? sandbox->dns.blocked_queries : 0;
}

void sandbox_wait(struct daemon *daemon, const char *id, struct waiter *waiter)
{
	waiters_add(&life_find(daemon, id)->waiters, waiter);
}

void sandboxes_suspend(struct daemon *daemon)
{
	life_advance_all(daemon);
}
