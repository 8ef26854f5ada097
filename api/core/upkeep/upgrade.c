#include "api/core/upkeep/upgrade.h"

#include "api/core/copies.h"
#include "api/core/lifecycle/snapshots.h"
#include "api/model/paths.h"
#include "api/node/node.h"
#include "api/store/archive_rows.h"
#include "api/store/environment_rows.h"
#include "api/store/snapshot_rows.h"

/* Another node's failures are not told to this one. */
#define STANDSTILL_MS 600000

struct upgrade {
	LIST_ENTRY(upgrade) link;
	char environment_id[MACHINE_ID_SIZE];
	struct waiters waiters;
	int64_t left;
	uint64_t deadline_ns;
};

/* Of one snapshot at a time. Its memory goes first, so a crash in between only has that done again.
 */
static struct forgetting {
	struct job job;
	struct core *core;
	struct snapshot_row row;
	struct hold *hold;
	struct waiter for_copy;
	bool has_failed;
} forgetting;

static LIST_HEAD(, upgrade) upgrades;

void upgrade_wait(const char *environment_id, struct waiter *waiter)
{
	struct upgrade *upgrade = xcalloc(1, sizeof(*upgrade));

	memcpy(upgrade->environment_id, environment_id, MACHINE_ID_SIZE);
	waiters_add(&upgrade->waiters, waiter);
	LIST_INSERT_HEAD(&upgrades, upgrade, link);
}

static int drop_memory(struct job *job, struct error *err)
{
	return snapshot_make_stale(forgetting.row.id, err);
}

static void on_memory_dropped(struct job *job, const struct error *failure)
{
	forgetting.row.has_memory = false;
	forgetting.row.is_stale = true;
	/* An upload that has begun meanwhile may have the memory. */
	forgetting.has_failed =
		failure ||
		archive_rows_forget(forgetting.core->store, forgetting.row.id, &job->err) < 0 ||
		snapshot_rows_update(forgetting.core->store, &forgetting.row, &job->err) < 0;
	core_wake(forgetting.core, CHORE_UPLOADS);
	snapshot_row_free(&forgetting.row);
	hold_release(&forgetting.hold);
	core_wake(forgetting.core, CHORE_JANITOR);
	core_wake_within(forgetting.core, CHORE_PURGE, PURGE_SOON_MS);
}

static void on_copy_here(struct waiter *waiter, const struct error *failure)
{
	if (failure) {
		forgetting.job.err = *failure;
		on_memory_dropped(&forgetting.job, failure);
	} else {
		job_start(&forgetting.job);
	}
}

bool upgrade_is_changing(const char *snapshot_id)
{
	return forgetting.hold && text_equal(forgetting.row.id, snapshot_id);
}

int upgrade_snapshot(struct core *core, const char *id, struct error *err)
{
	autosnapshot struct snapshot_row row = { 0 };

	if (forgetting.has_failed) {
		forgetting.has_failed = false;
		*err = forgetting.job.err;
		return -1;
	}
	int found = forgetting.hold ? 0 : snapshot_rows_get(core->store, id, &row, err);

	if (found <= 0)
		return found;
	int has_lost = spec_upgrade(core->store, row.account, &row.spec, err);

	if (has_lost < 0)
		return -1;
	if (!has_lost || copies_are_gone(core, id))
		return snapshot_rows_update(core->store, &row, err) ?: 1;
	forgetting = (struct forgetting){ { drop_memory, .done = on_memory_dropped },
					  core,
					  row,
					  .hold = hold_take(core->node, PATH_SNAPSHOTS, id) };
	forgetting.row.spec = spec_copy(&row.spec);
	forgetting.for_copy.on_done = on_copy_here;

	autojson json_t *wanted = json_array();

	copies_want(wanted, PATH_SNAPSHOTS, id, COPY_TO_CHANGE);
	if (copies_provide(core, wanted, &forgetting.for_copy))
		job_start(&forgetting.job);
	return 1;
}

bool upgrades_settle(struct core *core, const struct error *failure)
{
	struct error err;

	for (struct upgrade *next, *upgrade = LIST_FIRST(&upgrades); upgrade; upgrade = next) {
		int64_t left =
			upgrade_rows_count_outdated(core->store, upgrade->environment_id, &err);

		next = LIST_NEXT(upgrade, link);
		if (left != upgrade->left || !core->cluster)
			upgrade->deadline_ns = clock_deadline(STANDSTILL_MS);
		upgrade->left = left;
		if (left > 0 && !clock_ms_until(upgrade->deadline_ns))
			left = fault_set(
				&err, FAULT_PASSING,
				"another node has not done its part within 10 minutes, and goes on "
				"trying; have the operator check 'sbx node ls' and the bucket");
		if (left > 0 && !failure && !LIST_EMPTY(&upgrade->waiters))
			continue;
		LIST_REMOVE(upgrade, link);
		waiters_finish(&upgrade->waiters, left < 0 ? &err : left ? failure : NULL);
		free(upgrade);
	}
	upgrade_rows_tidy(core->store, &err);
	return !LIST_EMPTY(&upgrades);
}

void upgrades_recover(struct core *core)
{
	struct error err;
	autojson json_t *ids = snapshot_rows_with_memory(core->store, &err);

	for_each_text(id, ids) {
		autosnapshot struct snapshot_row row = { 0 };

		if (!snapshot_is_stale(id) || snapshot_rows_get(core->store, id, &row, &err) <= 0)
			continue;
		row.has_memory = false;
		row.is_stale = true;
		if (snapshot_make_stale(id, &err) < 0 ||
		    snapshot_rows_update(core->store, &row, &err) < 0)
			log_line("snapshot %s: %s", id, err.text);
	}
}
