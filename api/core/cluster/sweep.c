#include "api/core/cluster/sweep.h"

#include "api/core/cluster/uploads.h"
#include "api/core/copies.h"
#include "api/core/lifecycle/life.h"
#include "api/core/lifecycle/spares.h"
#include "api/core/upkeep/purge.h"
#include "api/model/paths.h"
#include "api/store/archive_rows.h"
#include "api/store/node_rows.h"

#define ROUND_MS 60000
#define REST_MS 500
#define FREE_PERCENT_MIN 15
/* Their space comes back only later. */
#define EVICTIONS_AT_ONCE 4

static struct {
	struct job job;
	struct core *core; /* while one is running or resting */
	json_t *tasks, *folders, *archives;
	uint64_t rests_until_ns;
	json_t *swept_tasks; /* which end with the purge of that ticket */
	uint64_t ticket;
} sweep;

static int look(struct job *job, struct error *err)
{
	autojson json_t *ids = json_array();
	json_t *folder;
	size_t i;

	sweep.folders = folders_list();
	json_array_foreach(sweep.folders, i, folder)
		json_array_append(ids, given(folder, "id"));

	autoborrowed struct store *store = store_borrow(sweep.core->store);

	return (sweep.archives = archive_rows_describe(store, ids, err)) ? 0 : -1;
}

static bool is_in_use(struct core *core, const char *parent, const char *id)
{
	return hold_exists(core->node, parent, id) || life_find(core, id) ||
	       copies_are_awaiting(id) || uploads_volume_is_used(core, id, false);
}

static bool is_short_of_space(void)
{
	return storage_free_bytes() / MIB < storage_size_mib() * FREE_PERCENT_MIN / 100;
}

/* A sandbox or an image that has never had a version is being made, and so has no row yet. */
static bool is_outdated(const struct core *core, const char *parent, int64_t version,
			const json_t *archive)
{
	if (!archive)
		return version >= 0 ||
		       !(text_equal(parent, PATH_SANDBOXES) || text_equal(parent, PATH_IMAGES));
	if (!flag_or(archive, "isUploaded", false) &&
	    text_equal(text_field(archive, "node"), core->node_id))
		return false;
	return version != number_field(archive, "version");
}

/* It looks again, since time has passed. Gives 1 if it has removed it, 0 if that can stay, or -1.
 */
static int remove_if(struct core *core, const char *parent, const char *id, bool evicts)
{
	autojson json_t *ids = json_pack("[s]", id);
	autojson json_t *archives = archive_rows_describe(core->store, ids, &(struct error){ 0 });
	const json_t *archive = given(archives, id);

	if (!archives)
		return -1;
	if (!is_outdated(core, parent, folder_version(parent, id), archive) &&
	    !(evicts && flag_or(archive, "isUploaded", false)))
		return 0;
	if (is_in_use(core, parent, id))
		return -1;
	if (text_equal(parent, PATH_IMAGES)) {
		spares_forget_image(core, id);
		templates_remove_for_image(core->node, id);
	}
	folder_discard(core->node, parent, id);
	return 1;
}

/* Gives whether nothing outdated is left. */
static bool remove_what_can_go(struct core *core)
{
	unsigned evictions = is_short_of_space() ? EVICTIONS_AT_ONCE : 0;
	bool is_complete = true;
	json_t *folder;
	size_t i;

	json_array_foreach(sweep.folders, i, folder) {
		const char *parent = text_field(folder, "parent"), *id = text_field(folder, "id");
		const json_t *archive = given(sweep.archives, id);
		int64_t version = number_field(folder, "version");

		if (is_outdated(core, parent, version, archive))
			is_complete &= remove_if(core, parent, id, false) >= 0 || version < 0;
		else if (evictions && flag_or(archive, "isUploaded", false) &&
			 remove_if(core, parent, id, true) > 0 && !--evictions)
			core_wake_within(core, CHORE_SWEEP, PURGE_SOON_MS);
	}
	return is_complete;
}

static void finish_swept_tasks(struct core *core)
{
	json_t *task;
	size_t i;

	json_array_foreach(sweep.swept_tasks, i, task)
		if (text_equal(text_field(task, "kind"), TASK_SWEEP))
			task_rows_finish(core->store, task, &(struct error){ 0 });
	json_decrefp(&sweep.swept_tasks);
}

static void on_looked(struct job *job, const struct error *failure)
{
	struct core *core = sweep.core;
	bool is_complete = !failure && !core->stopping && remove_what_can_go(core);

	if (is_complete && !sweep.swept_tasks && json_array_size(sweep.tasks)) {
		sweep.swept_tasks = json_incref(sweep.tasks);
		sweep.ticket = purge_hurry(core);
	}
	if (purge_has_served(sweep.ticket))
		finish_swept_tasks(core);
	json_decrefp(&sweep.tasks);
	json_decrefp(&sweep.folders);
	json_decrefp(&sweep.archives);
	sweep.core = NULL;
	sweep.rests_until_ns = clock_deadline(REST_MS);
	core_wake_within(core, CHORE_SWEEP, ROUND_MS);
}

void sweep_begin(struct core *core)
{
	if (sweep.core || clock_ms_until(sweep.rests_until_ns)) {
		core_wake_within(core, CHORE_SWEEP, REST_MS);
	} else if (core->cluster->is_in_step) {
		sweep.core = core;
		sweep.tasks = task_rows_list(core->store, &(struct error){ 0 });
		sweep.job = (struct job){ look, .done = on_looked };
		job_start(&sweep.job);
	}
}
