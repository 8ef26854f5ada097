#include "api/core/cluster/catching_up.h"

#include "api/core/lifecycle/egress.h"
#include "api/core/lifecycle/life.h"
#include "api/core/upkeep/closing.h"
#include "api/store/node_rows.h"
#include "api/store/sandbox_rows.h"

/* Its row says that it is deleted, or is no longer this node's. */
static void end_here(struct sandbox *sandbox, bool is_foreign)
{
	log_line("sandbox %s: it has been %s while this node was away", sandbox->row.id,
		 is_foreign ? "given up" : "deleted");
	sandbox->row.state = SANDBOX_DELETING;
	sandbox->is_foreign = is_foreign;
	if (is_foreign || !spec_writes_volume(&sandbox->row.spec))
		machine_kill(&sandbox->machine);
	sandbox->core->ways->close_all(sandbox->row.id);
}

/* Advance it afterwards. */
static int review(struct core *core, const char *id, struct error *err)
{
	struct sandbox *sandbox = life_find(core, id);
	autorow struct sandbox_row stored = { 0 };

	if (!sandbox)
		return life_take_up(core, id, err);
	if (sandbox->row.state == SANDBOX_DELETING)
		return 0;

	int found = sandbox_rows_get_any(core->store, id, &stored, err);

	if (found < 0)
		return -1;
	if (!found || !core_owns(core, &stored) || stored.epoch != sandbox->row.epoch)
		end_here(sandbox, true);
	else if (stored.state == SANDBOX_DELETING)
		end_here(sandbox, false);
	else if (sandbox->is_spec_in_doubt && life_store_spec(sandbox, &sandbox->row.spec, err) < 0)
		return -1;
	else if (sandbox->is_unstored || stored.state != sandbox->row.state)
		return life_store_state(sandbox, stored.state, err);
	return 0;
}

bool catching_up_is_owed(const struct core *core)
{
	const struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if ((sandbox->is_unstored || sandbox->is_spec_in_doubt) &&
		    sandbox->row.state != SANDBOX_DELETING)
			return true;
	return json_array_size(core->cluster->undeleted);
}

int catching_up_with_sandboxes(struct core *core, struct error *err)
{
	autojson json_t *ids = json_array();
	const struct sandbox *sandbox;

	for_each_text(id, core->cluster->undeleted)
		if (sandbox_rows_delete(core->store, id, err) < 0)
			return -1;
	json_array_clear(core->cluster->undeleted);
	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		json_array_append_new(ids, json_string(sandbox->row.id));

	autojson json_t *stored = sandbox_rows_in_use(core->store, err);
	int result = stored ? 0 : -1;

	for_each_text(id, ids)
		result = result ?: review(core, id, err);
	for_each_text(id, stored)
		if (!life_find(core, id))
			result = result ?: life_take_up(core, id, err);
	life_advance_all(core);
	return result;
}

void catching_up_with_news(struct core *core)
{
	egress_review_secrets(core);
	core_settle_access(core);
	core_wake(core, CHORE_CEILINGS);
	core_wake(core, CHORE_DELIVERIES);
	core_wake(core, CHORE_UPLOADS);
	core_wake(core, CHORE_MOVES);
	core_wake_within(core, CHORE_SWEEP, PURGE_SOON_MS);
}

/* Gives whether it is done. */
static bool carry_out(struct core *core, const char *kind, const char *subject)
{
	int64_t account = strtoll(subject, NULL, 10);

	if (text_equal(kind, TASK_CUT_VISITORS)) {
		account_cut_visitors(core, account);
	} else if (text_equal(kind, TASK_FORGET_LEARNT)) {
		templates_forget_learnt(core->node, account);
	} else if (text_equal(kind, TASK_REVIEW_SANDBOX)) {
		if (review(core, subject, &(struct error){ 0 }) < 0)
			return false;
		if (life_find(core, subject))
			life_advance(life_find(core, subject));
		core_wake(core, CHORE_MOVES);
	} else {
		/* That ends its own tasks. One of a newer daemon's waits for this node's upgrade.
		 */
		core_wake(core, CHORE_SWEEP);
		return false;
	}
	return true;
}

void catching_up_with_tasks(struct core *core)
{
	struct error ignored;
	autojson json_t *tasks = task_rows_list(core->store, &ignored);
	json_t *task;
	size_t i;

	json_array_foreach(tasks, i, task)
		if (carry_out(core, text_field(task, "kind"), text_field(task, "subject")))
			task_rows_finish(core->store, task, &ignored);
}
