#include "api/core/lifecycle/snapshots.h"

#include "api/core/lifecycle/life.h"
#include "api/model/paths.h"
#include "api/model/secrets/grant.h"
#include "api/store/environment_rows.h"
#include "api/store/snapshot_rows.h"

static int insert(struct core *core, const struct snapshot_row *row, struct error *err)
{
	if (snapshot_rows_insert(core->store, row, err) < 0)
		return fault_name_taken(err, "a snapshot", row->name);
	return life_announce(core, row->account, "snapshot.saved",
			     json_pack("{ss ss sb}", "snapshotId", row->id, "sandboxId",
				       row->sandbox_id, "automatic", !*row->name),
			     err);
}

int snapshots_add(struct core *core, const struct sandbox_row *sandbox, const struct order *order,
		  bool has_memory, struct error *err)
{
	struct snapshot_row row = { .account = sandbox->account,
				    .spec = sandbox->spec,
				    .has_memory = has_memory,
				    .is_stale = snapshot_is_stale(order->snapshot_id),
				    .created_ns = clock_wall_ns() };

	autojson json_t *no_volumes = json_array();

	row.spec.volumes = no_volumes;

	copy_text(row.id, order->snapshot_id);
	copy_text(row.name, order->snapshot_name);
	if (*row.name)
		copy_text(row.spec.mark, order->snapshot_mark);
	copy_text(row.sandbox_id, sandbox->id);
	if (store_atomically(core->store, err, insert(core, &row, err)) < 0)
		return -1;
	core_wake(core, CHORE_UPLOADS);
	if (!*row.name)
		snapshots_prune(core, sandbox->id, sandbox->spec.auto_snapshots_kept);
	/* Its account may have been erased, or its environment upgraded, in the meantime. */
	core_wake(core, CHORE_JANITOR);
	return 0;
}

int snapshots_remove(struct core *core, const char *id, struct error *err)
{
	if (snapshot_rows_delete(core->store, id, err) < 0)
		return -1;
	hold_remove_when_free(core->node, PATH_SNAPSHOTS, id);
	core_wake(core, CHORE_JANITOR); /* for its share */
	return 0;
}

int shares_remove(struct core *core, const char *id, struct error *err)
{
	if (share_rows_delete(core->store, id, err) < 0)
		return -1;
	hold_remove_when_free(core->node, PATH_SNAPSHOTS, id);
	return 0;
}

void snapshots_prune(struct core *core, const char *sandbox_id, uint64_t kept)
{
	struct error err;
	autojson json_t *ids = snapshot_rows_surplus(core->store, sandbox_id, kept, &err);
	int result = ids ? 0 : -1;

	for_each_text(id, ids)
		result = result ?: snapshots_remove(core, id, &err);
	if (result < 0)
		log_line("remove old snapshots of sandbox %s: %s", sandbox_id, err.text);
}

int spec_upgrade(struct store *store, int64_t account, struct sandbox_spec *spec, struct error *err)
{
	autoenvironment struct environment_row latest = { 0 };
	autojson json_t *before = json_incref(spec->environment.grant);
	int64_t wanted = upgrade_rows_version(store, spec->environment.id, err);

	if (wanted <= (int64_t)spec->environment.version)
		return wanted < 0 ? -1 : 0;
	int found = environment_rows_find(store, account, spec->environment.id, &latest, err);

	if (found < 0)
		return -1;
	grant_assign(spec, found ? &latest : NULL);
	return grant_loses_secrets(before, spec->environment.grant);
}

bool snapshots_has_mark(struct core *core, const char *id, const char *mark)
{
	autosnapshot struct snapshot_row row = { 0 };

	return snapshot_rows_get(core->store, id, &row, &(struct error){ 0 }) > 0 &&
	       text_equal(row.spec.mark, mark);
}
