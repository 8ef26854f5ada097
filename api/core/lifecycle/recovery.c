/* What the last daemon left, in whatever state it ended. */
#include "api/core/lifecycle/life.h"
#include "api/model/paths.h"
#include "api/store/sandbox_rows.h"
#include "api/store/usage_rows.h"

struct recovery {
	struct core *core;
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
	/* A copy of another node's is for the sweep to judge. */
	if (folder_version(PATH_SANDBOXES, row.id) < 0 || node_may_have_monitor(row.id))
		life_add(recovery->core, &row)->is_foreign = true;
}

int life_take_up(struct core *core, const char *id, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	bool may_have_monitor = node_may_have_monitor(id);

	int found = sandbox_rows_get_any(core->store, id, &row, err);

	if (found <= 0 || !core_owns(core, &row) ||
	    (!row.ephemeral && sandbox_state_is_at_rest(row.state)))
		return MIN(found, 0);

	struct sandbox *sandbox = life_add(core, &row);

	sandbox->monitor = may_have_monitor ? MONITOR_MAY_BE_LEFT : MONITOR_AS_KNOWN;
	if (!may_have_monitor && (row.state == SANDBOX_RUNNING || row.state == SANDBOX_PAUSED) &&
	    usage_rows_note_downtime(core->store, id, err) < 0)
		log_line("sandbox %s: %s", id, err->text);
	/* Stored, so that its name and its idempotency key are free at once. */
	if (row.ephemeral || row.state == SANDBOX_CREATING)
		life_note(sandbox, EVENT_DELETE, "");
	return 0;
}

int sandboxes_recover(struct core *core, struct error *err)
{
	autojson json_t *ids = sandbox_rows_ids(core->store, 0, err), *known_ids = json_object();
	if (!ids || sandboxes_reopen_ssh(core, 0, err) < 0)
		return -1;
	for_each_text(id, ids) {
		json_object_set_new(known_ids, id, json_true());
		if (life_take_up(core, id, err) < 0)
			return -1;
	}
	node_list_machines(remove_if_orphan, &(struct recovery){ core, known_ids });
	life_advance_all(core);
	return 0;
}
