#include "api/sandbox/sandbox.h"

#include <stdio.h>
#include <sys/wait.h>

#include "api/sandbox/launch.h"
#include "api/store/paths.h"
#include "api/store/pool.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/clock.h"
#include "lib/fields.h"
#include "lib/log.h"
#include "lib/random.h"
#include "lib/text.h"

#define MONITOR_EXIT_PANIC 3
/* After a restart, so that many sandboxes do not all boot at once. */
#define RELAUNCHES_AT_ONCE 4

struct sandbox {
	TAILQ_ENTRY(sandbox) link;
	struct daemon *daemon;
	struct sandbox_row row; /* while a job runs, only its state may change */
	struct machine machine;
	struct event *exit_event; /* set while it is up and no job has it */
	bool has_exited;
	bool may_have_monitor; /* from an earlier daemon */
	struct waiters waiters;

	bool busy;
	struct job job;
	struct template_ref template;
	struct waiter template_waiter;
	bool tried_new_template;
	enum relaunch relaunch;
};

static void advance(struct sandbox *sandbox);

static struct sandbox *sandbox_of(struct job *job)
{
	return container_of(job, struct sandbox, job);
}

static struct sandbox *find(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		if (text_equal(sandbox->row.id, id))
			return sandbox;
	return NULL;
}

static struct sandbox *add(struct daemon *daemon, const struct sandbox_row *row)
{
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

	sandbox->daemon = daemon;
	sandbox->row = *row;
	json_incref(row->env);
	sandbox->machine = (struct machine){ &daemon->host,   sandbox->row.id,	     row->cpus,
					     row->memory_mib, &sandbox->row.options, -1 };
	TAILQ_INSERT_TAIL(&daemon->sandboxes, sandbox, link);
	return sandbox;
}

static void fail_waiters(struct sandbox *sandbox, int code, const char *why)
{
	struct error failure;

	error_set(&failure, 0, "%s", why);
	failure.code = code;
	waiters_finish(&sandbox->waiters, &failure);
}

static void forget(struct sandbox *sandbox)
{
	TAILQ_REMOVE(&sandbox->daemon->sandboxes, sandbox, link);
	waiter_cancel(&sandbox->template_waiter);
	fail_waiters(sandbox, ESHUTDOWN, "the daemon is stopping");
	sandbox_row_free(&sandbox->row);
	free(sandbox);
}

/* A deletion stands, whatever comes of a job that was running. */
static int set_state(struct sandbox *sandbox, enum sandbox_state state, const char *reason,
		     struct error *err)
{
	struct sandbox_row changed = sandbox->row;

	if (changed.state == SANDBOX_DELETING)
		return 0;
	changed.state = state;
	snprintf(changed.state_reason, sizeof(changed.state_reason), "%s", reason);
	if (sandbox_rows_update(sandbox->daemon->db, &changed, err) < 0) {
		log_line("sandbox %s: %s", changed.id, err->text);
		return -1;
	}
	sandbox->row.state = state;
	return 0;
}

static void start_job(struct sandbox *sandbox, int (*work)(struct job *, struct error *),
		      void (*done)(struct job *, const struct error *))
{
	if (sandbox->exit_event)
		event_free(sandbox->exit_event);
	sandbox->exit_event = NULL;
	waiter_cancel(&sandbox->template_waiter);
	sandbox->busy = true;
	sandbox->job = (struct job){ .work = work, .done = done };
	job_start(&sandbox->daemon->jobs, &sandbox->job);
}

static void on_monitor_exit(evutil_socket_t fd, short what, void *context)
{
	struct sandbox *sandbox = context;

	sandbox->has_exited = true;
	advance(sandbox);
}

/* Waiters may ask for more, such as a deletion. That waits until they have all been told. */
static void finish_step(struct sandbox *sandbox, const struct error *failure)
{
	sandbox->busy = true;
	if (!failure) {
		sandbox->exit_event = event_new(sandbox->daemon->base, sandbox->machine.pidfd,
						EV_READ, on_monitor_exit, sandbox);
		event_add(sandbox->exit_event, NULL);
	}
	waiters_finish(&sandbox->waiters, failure);
	sandbox->busy = false;
	advance(sandbox);
}

static void fail_creation(struct sandbox *sandbox, const struct error *failure)
{
	struct error ignored;

	log_line("sandbox %s: %s", sandbox->row.id, failure->text);
	set_state(sandbox, SANDBOX_DELETING, "", &ignored);
	sandbox->row.state = SANDBOX_DELETING; /* a restart would delete it even so */
	finish_step(sandbox, failure);
}

static int do_create(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);

	if (sandbox->row.cold)
		return launch_cold(&sandbox->machine, &sandbox->row, err);
	return launch_from_template(&sandbox->machine, &sandbox->row, sandbox->template.name, err);
}

/* The monitor's refusals carry no errno value. A host that is short of something gives one. */
static bool blames_template(const struct sandbox *sandbox, const struct error *failure)
{
	return !sandbox->row.cold && !sandbox->tried_new_template &&
	       sandbox->row.state != SANDBOX_DELETING &&
	       (failure->code == 0 || failure->code == ENOENT);
}

static void on_created(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct error err;

	sandbox->busy = false;
	if (failure && blames_template(sandbox, failure)) {
		log_line("template %s is unusable: %s", sandbox->template.name, failure->text);
		template_discard(sandbox->daemon, &sandbox->template);
		sandbox->tried_new_template = true;
		advance(sandbox);
	} else if (failure) {
		fail_creation(sandbox, failure);
	} else if (set_state(sandbox, SANDBOX_RUNNING, "", &err) < 0) {
		fail_creation(sandbox, &err);
	} else {
		finish_step(sandbox, NULL);
	}
}

static void on_template_progress(struct waiter *waiter, const char *message)
{
	waiters_progress(&container_of(waiter, struct sandbox, template_waiter)->waiters, message);
}

static void on_template_done(struct waiter *waiter, const struct error *failure)
{
	struct sandbox *sandbox = container_of(waiter, struct sandbox, template_waiter);

	if (failure)
		fail_creation(sandbox, failure);
	else
		advance(sandbox);
}

static void begin_creation(struct sandbox *sandbox)
{
	if (sandbox->template_waiter.waiting)
		return;
	sandbox->template_waiter =
		(struct waiter){ .on_progress = on_template_progress, .on_done = on_template_done };
	if (sandbox->row.cold || template_acquire(sandbox->daemon, &sandbox->row,
						  &sandbox->template, &sandbox->template_waiter))
		start_job(sandbox, do_create, on_created);
}

static int do_relaunch(struct job *job, struct error *err)
{
	struct sandbox *sandbox = sandbox_of(job);

	return launch_again(&sandbox->machine, &sandbox->row, &sandbox->relaunch, err);
}

static void advance_all(struct daemon *daemon)
{
	for (struct sandbox *next, *sandbox = TAILQ_FIRST(&daemon->sandboxes); sandbox;
	     sandbox = next) {
		next = TAILQ_NEXT(sandbox, link);
		advance(sandbox);
	}
}

static void on_relaunched(struct job *job, const struct error *failure)
{
	static const char lost_memory[] =
		"it booted from its disk, because its memory could not be restored";
	struct sandbox *sandbox = sandbox_of(job);
	struct daemon *daemon = sandbox->daemon;
	struct error ignored;

	daemon->relaunching--;
	if (sandbox->relaunch != RELAUNCH_ADOPTED)
		sandbox->row.walls = daemon->setup->walls;
	if (failure)
		set_state(sandbox, SANDBOX_CRASHED, failure->text, &ignored);
	else if (sandbox->relaunch != RELAUNCH_ADOPTED)
		set_state(sandbox, SANDBOX_RUNNING,
			  sandbox->relaunch == RELAUNCH_BOOTED ? lost_memory : "", &ignored);
	if (failure && sandbox->row.state == SANDBOX_RUNNING)
		sandbox->row.state =
			SANDBOX_CRASHED; /* not stored, so the next daemon tries again */
	finish_step(sandbox, failure);
	advance_all(daemon);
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
	struct error ignored;

	set_state(sandbox, failure ? SANDBOX_CRASHED : SANDBOX_STOPPED,
		  failure ? failure->text : "it powered off or rebooted", &ignored);
	sandbox->busy = false;
	if (sandbox->row.state == SANDBOX_DELETING)
		advance(sandbox);
	else
		forget(sandbox);
}

static int do_suspend(struct job *job, struct error *err)
{
	return launch_suspend(&sandbox_of(job)->machine, err);
}

static void on_suspended(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);

	if (failure)
		log_line("sandbox %s keeps only its disk: %s", sandbox->row.id, failure->text);
	sandbox->busy = false;
	advance(sandbox);
}

static int do_destroy(struct job *job, struct error *err)
{
	launch_destroy(&sandbox_of(job)->machine);
	return 0;
}

static void on_destroyed(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = sandbox_of(job);
	struct error err;

	/* A row that stays is marked, and so the next daemon finishes the work. */
	if (failure || sandbox_rows_delete(sandbox->daemon->db, sandbox->row.id, &err) < 0)
		log_line("delete sandbox %s: %s", sandbox->row.id, (failure ?: &err)->text);
	forget(sandbox);
}

static void advance(struct sandbox *sandbox)
{
	struct daemon *daemon = sandbox->daemon;
	enum sandbox_state state = sandbox->row.state;
	bool is_up = sandbox->exit_event;

	if (sandbox->busy)
		return;
	if (state == SANDBOX_DELETING ||
	    (daemon->stopping && (state == SANDBOX_CREATING || sandbox->row.ephemeral))) {
		start_job(sandbox, do_destroy, on_destroyed);
	} else if (sandbox->has_exited) {
		start_job(sandbox, do_collect, on_collected);
	} else if (state == SANDBOX_CREATING) {
		begin_creation(sandbox);
	} else if (is_up) {
		if (daemon->stopping)
			start_job(sandbox, do_suspend, on_suspended);
	} else if (state != SANDBOX_RUNNING || (daemon->stopping && !sandbox->may_have_monitor)) {
		forget(sandbox);
	} else if (daemon->relaunching < RELAUNCHES_AT_ONCE) {
		daemon->relaunching++;
		sandbox->may_have_monitor = false;
		start_job(sandbox, do_relaunch, on_relaunched);
	}
}

int sandbox_create(struct daemon *daemon, struct sandbox_row *row, struct waiter *waiter,
		   struct error *err)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	random_hex(row->machine_id, sizeof(row->machine_id) - 1);
	row->state = SANDBOX_CREATING;
	row->walls = daemon->setup->walls;
	row->created_ns = clock_wall_ns();
	if (sandbox_rows_insert(daemon->db, row, err) < 0)
		return -1;

	struct sandbox *sandbox = add(daemon, row);

	waiters_add(&sandbox->waiters, waiter);
	advance(sandbox);
	return 0;
}

int sandbox_delete(struct daemon *daemon, const struct sandbox_row *row, struct error *err)
{
	struct sandbox *sandbox = find(daemon, row->id) ?: add(daemon, row);
	bool was_busy = sandbox->busy;
	int result = set_state(sandbox, SANDBOX_DELETING, "", err);

	/* Or a job that waits for a stalled monitor or agent would keep it until its time limit. */
	if (result == 0 && was_busy)
		machine_kill(&sandbox->machine);
	sandbox->busy = true;
	if (result == 0)
		fail_waiters(sandbox, ECANCELED, "the sandbox was deleted while it was starting");
	sandbox->busy = was_busy;
	advance(sandbox);
	return result;
}

bool sandbox_is_starting(struct daemon *daemon, const char *id)
{
	struct sandbox *sandbox = find(daemon, id);

	return sandbox && !sandbox->exit_event && !sandbox->has_exited && !daemon->stopping &&
	       sandbox->row.state <= SANDBOX_RUNNING;
}

void sandbox_wait(struct daemon *daemon, const char *id, struct waiter *waiter)
{
	waiters_add(&find(daemon, id)->waiters, waiter);
}

void sandboxes_suspend(struct daemon *daemon)
{
	advance_all(daemon);
}

struct recovery {
	struct daemon *daemon;
	json_t *known_ids;
};

/* Template builders, for one, have no row. */
static void remove_if_orphan(void *context, const char *name)
{
	struct recovery *recovery = context;
	struct sandbox_row row = { .state = SANDBOX_DELETING };

	snprintf(row.id, sizeof(row.id), "%.*s", (int)MIN(strcspn(name, "."), MACHINE_ID_DIGITS),
		 name);
	if (!is_machine_id(row.id) || json_object_get(recovery->known_ids, row.id))
		return;
	json_object_set_new(recovery->known_ids, row.id, json_true());
	add(recovery->daemon, &row);
}

int sandboxes_recover(struct daemon *daemon, struct error *err)
{
	autofinalize sqlite3_stmt *query = sandbox_rows_all(daemon->db, err);
	autojson json_t *known_ids = json_object();
	struct recovery recovery = { daemon, known_ids };
	struct sandbox_row row;
	int found;

	while ((found = sandbox_rows_next(query, &row, err)) > 0) {
		json_object_set_new(known_ids, row.id, json_true());
		if (row.ephemeral || row.state == SANDBOX_CREATING)
			row.state = SANDBOX_DELETING;
		if (row.state == SANDBOX_DELETING || row.state == SANDBOX_RUNNING) {
			autofree char *record = xasprintf(PATH_MONITORS "/%s", row.id);

			add(daemon, &row)->may_have_monitor = access(record, F_OK) == 0;
		}
		sandbox_row_free(&row);
	}
	if (found < 0)
		return -1;
	pool_list(PATH_MONITORS, remove_if_orphan, &recovery);
	pool_list(PATH_SANDBOXES, remove_if_orphan, &recovery);
	pool_list(PATH_SOCKETS, remove_if_orphan, &recovery);
	advance_all(daemon);
	return 0;
}
