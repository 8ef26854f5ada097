#include "api/account/purge.h"

#include "api/auth/access.h"

#include "api/sandbox/life.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"

/* So that purges take at most a part of the time, however long each is. */
#define REST_FACTOR 4

static int trim(struct job *job, struct error *err)
{
	struct daemon *daemon = container_of(job, struct daemon, purge.job);
	autoclose int done = helper_trim(&daemon->host.helper, err);
	int code = EPIPE;

	if (done < 0)
		return -1;
	if (read(done, &code, sizeof(code)) < 0 || code)
		return error_set(err, code, "trim the pool");
	return 0;
}

static void on_trimmed(struct job *job, const struct error *failure)
{
	struct purge *purge = container_of(job, struct purge, job);
	uint64_t now = clock_now_ns();

	if (failure)
		log_line("%s", failure->text);
	purge->rests_until_ns = now + REST_FACTOR * (now - purge->started_ns);
	purge->started_ns = 0;
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	struct purge *purge = &daemon->purge;

	if (daemon->stopping)
		return;
	if (purge->started_ns || clock_ms_until(purge->rests_until_ns)) {
		timer_set(purge->timer, MAX(clock_ms_until(purge->rests_until_ns), 100));
		return;
	}
	access_tidy(daemon);
	/* A reader from outside holds it up, and is not waited for. */
	if (db_empty_log(daemon->db) < 0)
		purge_within(daemon, PURGE_SOON_MS);
	if (!daemon->setup->trims_pool)
		return;
	purge->started_ns = clock_now_ns();
	purge->job = (struct job){ .work = trim, .done = on_trimmed };
	job_start(&daemon->jobs, &purge->job);
}

void purge_start(struct daemon *daemon)
{
	daemon->purge.timer = evtimer_new(daemon->base, on_due, daemon);
	purge_within(daemon, PURGE_SOON_MS);
}

void purge_within(struct daemon *daemon, uint64_t ms)
{
	struct purge *purge = &daemon->purge;
	uint64_t due_ns = clock_deadline(ms);

	if (evtimer_pending(purge->timer, NULL) && purge->due_ns <= due_ns)
		return;
	purge->due_ns = due_ns;
	timer_set(purge->timer, ms);
}

bool purge_is_owed(const struct daemon *daemon)
{
	const struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		if (sandbox->row.state == SANDBOX_DELETING)
			return true;
	return daemon->janitor_has_work || daemon->folders_being_removed ||
	       daemon->purge.started_ns || evtimer_pending(daemon->purge.timer, NULL);
}
