#include "api/core/upkeep/purge.h"

#include "api/core/lifecycle/life.h"
#include "api/core/upkeep/janitor.h"
#include "api/model/paths.h"
#include "api/store/access_rows.h"

/* So that purges take at most a part of the time, however long each is. */
#define REST_FACTOR 4

static struct {
	struct job job;
	struct core *core;
	uint64_t started_ns; /* 0 while none is running */
	uint64_t rests_until_ns;
	bool has_emptied_log;
	/* Whether no folder was still being removed at its start, and the start of the last such.
	 */
	bool is_thorough;
	uint64_t thorough_ns;
} purge;

static int work(struct job *job, struct error *err)
{
	purge.has_emptied_log = store_empty_log(purge.core->store) == 0;
	if (purge.core->cluster)
		transit_tidy(false);
	return purge.core->host->trims_storage ? node_trim(purge.core->node, err) : 0;
}

static void on_done(struct job *job, const struct error *failure)
{
	uint64_t now = clock_now_ns();

	if (failure)
		log_line("%s", failure->text);
	purge.rests_until_ns = now + REST_FACTOR * (now - purge.started_ns);
	if (purge.is_thorough)
		purge.thorough_ns = purge.started_ns;
	purge.started_ns = 0;
	/* A reader holds that up, and is not waited for. */
	if (!purge.has_emptied_log)
		core_wake_within(purge.core, CHORE_PURGE, PURGE_SOON_MS);
}

/* A snapshot that is being saved has no row yet. */
static bool is_being_saved(void *node, const char *id)
{
	return hold_exists(node, PATH_SNAPSHOTS, id);
}

void purge_begin(struct core *core)
{
	if (purge.started_ns || clock_ms_until(purge.rests_until_ns)) {
		core_wake_within(core, CHORE_PURGE, MAX(clock_ms_until(purge.rests_until_ns), 100));
		return;
	}
	core_wake(core, CHORE_COLLECTION);
	access_rows_tidy(core->store, is_being_saved, core->node);
	purge.core = core;
	purge.is_thorough = !node_is_removing(core->node);
	purge.started_ns = clock_now_ns();
	purge.job = (struct job){ .work = work, .done = on_done };
	job_start(&purge.job);
}

static bool is_under_way(const struct core *core)
{
	return node_is_removing(core->node) || purge.started_ns || core->chores[CHORE_PURGE].due_ns;
}

bool purge_is_owed(const struct core *core)
{
	const struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if (sandbox->row.state == SANDBOX_DELETING)
			return true;
	return janitor_has_work(core) || is_under_way(core);
}

uint64_t purge_hurry(struct core *core)
{
	if (!is_under_way(core))
		return 0;
	core_wake_within(core, CHORE_PURGE, PURGE_SOON_MS);
	return clock_now_ns();
}

bool purge_has_served(uint64_t ticket)
{
	return purge.thorough_ns >= ticket;
}
