#include "api/core/lifecycle/life.h"
#include "api/core/lifecycle/snapshots.h"
#include "api/store/node_rows.h"
#include "api/store/sandbox_rows.h"
#include "api/store/usage_rows.h"
#include "api/store/webhook_rows.h"

json_t *life_event_data(const struct sandbox_row *row)
{
	return json_pack("{ss ss?}", "sandboxId", row->id, "parentId",
			 text_or_null(row->parent_id));
}

int life_announce(struct core *core, int64_t account, const char *type, json_t *data,
		  struct error *err)
{
	autojson json_t *owned = data;

	if (!type || !webhook_rows_may_exist(core->store))
		return 0;

	int count = outbox_add(core->store, account, type, owned, err);

	if (count > 0)
		core_wake(core, CHORE_DELIVERIES);
	return MIN(count, 0);
}

static int store_change(struct core *core, const struct sandbox_row *row, enum sandbox_event event,
			bool is_new_state, struct error *err)
{
	const char *const *announcements = transitions[event].announcements;
	const char *second =
		event == EVENT_START && *row->parent_id ? "sandbox.forked" : announcements[1];
	uint64_t now = clock_wall_ns();

	if (!is_new_state)
		return sandbox_rows_set_state(core->store, row, now, err);
	if ((event != EVENT_START && usage_rows_end_state(core->store, row->id, now, err) < 0) ||
	    sandbox_rows_set_state(core->store, row, now, err) < 0)
		return -1;
	return life_announce(core, row->account, announcements[0], life_event_data(row), err)
		       ?: life_announce(core, row->account, second, life_event_data(row), err);
}

static int change(struct sandbox *sandbox, enum sandbox_event event, const char *reason,
		  bool has_happened, struct error *err)
{
	const struct transition *transition = &transitions[event];
	struct sandbox_row changed = sandbox->row;
	struct core *core = sandbox->core;
	enum sandbox_state before = changed.state;

	if (before == SANDBOX_DELETING)
		return 0;
	if (!(transition->from & BIT(before)))
		return fault_set(err, FAULT_WRONG_STATE, "a sandbox that is %s cannot %s",
				 sandbox_state_name(before), transition->name);
	changed.state = transition->to;
	copy_text(changed.state_reason, reason);
	int result =
		store_atomically(core->store, err,
				 store_change(core, &changed, event, changed.state != before, err));

	if (result < 0 && !has_happened)
		return -1;
	sandbox->is_unstored = result < 0 && core->cluster;
	/* Field by field, since a job may be reading the others. */
	sandbox->row.state = changed.state;
	copy_text(sandbox->row.state_reason, changed.state_reason);
	if (changed.state == SANDBOX_STOPPED || changed.state == SANDBOX_CRASHED)
		core_wake(core, CHORE_JANITOR);
	return result;
}

int life_change(struct sandbox *sandbox, enum sandbox_event event, const char *reason,
		struct error *err)
{
	return change(sandbox, event, reason, false, err);
}

void life_note(struct sandbox *sandbox, enum sandbox_event event, const char *reason)
{
	struct error err;

	if (change(sandbox, event, reason, true, &err) < 0)
		log_line("sandbox %s: %s", sandbox->row.id, err.text);
}

int life_store_state(struct sandbox *sandbox, enum sandbox_state stored, struct error *err)
{
	const struct sandbox_row *row = &sandbox->row;
	struct core *core = sandbox->core;

	if (store_atomically(core->store, err,
			     store_change(core, row, life_event_to(row->state),
					  row->state != stored, err)) < 0)
		return -1;
	sandbox->is_unstored = false;
	return 0;
}

int life_store_spec(struct sandbox *sandbox, const struct sandbox_spec *spec, struct error *err)
{
	int result = sandbox_rows_set_spec(sandbox->core->store, &sandbox->row, spec, err);

	sandbox->is_spec_in_doubt = result < 0 && sandbox->core->cluster;
	return result;
}

static int condemn(struct core *core, const struct sandbox_row *row, struct error *err)
{
	int was_there = usage_rows_end_state(core->store, row->id, clock_wall_ns(), err)
				?: sandbox_rows_condemn(core->store, row, err);

	/* It may be deleted for being stopped, and so not once it has been resumed. */
	if (!was_there && sandbox_state_is_at_rest(row->state))
		return fault_set(err, FAULT_PASSING,
				 "the sandbox was resumed or deleted in the meantime; try again");
	if (was_there <= 0)
		return was_there ?: fault_set(err, FAULT_NOT_FOUND, SANDBOX_DELETED_MEANWHILE);
	return task_rows_post_to_owner(core->store, row->id, err)
		       ?: life_announce(core, row->account,
					*transitions[EVENT_DELETE].announcements,
					life_event_data(row), err);
}

int life_condemn(struct core *core, const struct sandbox_row *row, struct error *err)
{
	if (store_atomically(core->store, err, condemn(core, row, err)) < 0)
		return -1;
	snapshots_prune(core, row->id, 0);
	core_wake_within(core, CHORE_PURGE, PURGE_SOON_MS);
	return 0;
}

enum sandbox_event life_event_to(enum sandbox_state state)
{
	enum sandbox_event event = EVENT_PAUSE;

	while (event < EVENT_DELETE && transitions[event].to != state)
		event++;
	return event;
}

int life_sync(const struct sandbox *sandbox, struct error *err)
{
	return sandbox->row.ephemeral ? 0 : store_sync(sandbox->core->store, err);
}
