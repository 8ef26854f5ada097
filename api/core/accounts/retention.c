#include <inttypes.h>

#include "api/core/find.h"
#include "api/core/upkeep/purge.h"
#include "api/node/node.h"
#include "api/store/account_rows.h"
#include "api/store/archive_rows.h"
#include "api/store/node_rows.h"
#include "api/store/snapshot_rows.h"
#include "api/store/stored_items.h"
#include "api/store/volume_rows.h"

static void answer_retention(struct call *call, const struct account_row *row)
{
	struct error err;
	json_t *answer = account_rows_count_kept(call->core->store, row->serial, &err);

	json_object_update_new(
		answer,
		json_pack("{so sb sb sb sb}", "deleteStoppedAfterMs",
			  json_from_count(row->delete_stopped_ms), "zeroDataRetention",
			  row->zero_retention, "snapshots", !row->snapshots_off, "monitoring",
			  !row->monitoring_off, "deleting",
			  purge_is_owed(call->core) ||
				  archive_rows_owe_deletion(call->core->store, row->serial, &err)));
	call_give_or_fail(call, answer, &err);
}

void op_get_data_retention(struct call *call)
{
	answer_retention(call, &call->caller.account);
}

/* They may be all that is left of somebody's work, so no confirmation deletes them. */
static int require_no_volumes(struct call *call, const struct account_row *row, struct error *err)
{
	int64_t count = flag_or(call->input, "zeroDataRetention", false)
				? volume_rows_count(call->core->store, row->serial, err)
				: 0;

	return count <= 0 ? count
			  : fault_set(err, FAULT_CONFLICT,
				      "with zero data retention no volume is kept, and the account "
				      "has %" PRId64 "; delete them first",
				      count);
}

static int require_none_overdue(struct call *call, const struct account_row *row, struct error *err)
{
	uint64_t after_ns = number_field(call->input, "deleteStoppedAfterMs") * NS_PER_MS;
	autojson json_t *overdue =
		after_ns ? stored_items_stopped(call->core->store, row->serial,
						core_now_ns(call->core) - after_ns, err)
			 : json_array();

	if (!json_array_size(overdue))
		return overdue ? 0 : -1;
	return fault_in(err, "confirm",
			"must be true, since this deletes %zu stopped sandboxes now",
			json_array_size(overdue));
}

static int require_confirmation(struct call *call, const struct account_row *row, struct error *err)
{
	autojson json_t *counts = account_rows_count_kept(call->core->store, row->serial, err);
	long long named = number_field(counts, "namedSnapshots"),
		  all = named + number_field(counts, "automaticSnapshots");

	if (!counts || flag_or(call->input, "confirm", false))
		return counts ? 0 : -1;
	if (!row->zero_retention && flag_or(call->input, "zeroDataRetention", false))
		return fault_in(err, "confirm",
				"must be true, since this deletes %lld stopped sandboxes and %lld "
				"named snapshots, and every sandbox that stops later",
				number_field(counts, "archivedSandboxes"), named);
	if (all && !flag_or(call->input, "snapshots", true))
		return fault_in(err, "confirm", "must be true, since this deletes %lld snapshots",
				all);
	return require_none_overdue(call, row, err);
}

static int store_retention(struct call *call, struct account_row *row, struct error *err)
{
	row->zero_retention = flag_or(call->input, "zeroDataRetention", row->zero_retention);
	row->delete_stopped_ms =
		number_or(call->input, "deleteStoppedAfterMs", row->delete_stopped_ms);
	row->snapshots_off = !flag_or(call->input, "snapshots", !row->snapshots_off);
	row->monitoring_off = !flag_or(call->input, "monitoring", !row->monitoring_off);
	if (!flag_or(call->input, "snapshots", true) &&
	    snapshot_rows_discard_all(call->core->store, row->serial, err) < 0)
		return -1;
	if (!flag_or(call->input, "monitoring", true) &&
	    task_rows_post_to_others(call->core->store, TASK_FORGET_LEARNT, row->serial, err) < 0)
		return -1;
	return account_rows_update(call->core->store, row, err);
}

void op_set_data_retention(struct call *call)
{
	struct account_row row;
	struct error err;

	if (!find_account(call, &row))
		return;
	if (require_no_volumes(call, &row, &err) < 0 ||
	    require_confirmation(call, &row, &err) < 0 ||
	    store_atomically(call->core->store, &err, store_retention(call, &row, &err)) < 0) {
		call_fail(call, &err);
		return;
	}
	if (!flag_or(call->input, "monitoring", true))
		templates_forget_learnt(call->core->node, row.serial);
	core_wake(call->core, CHORE_JANITOR);
	core_wake_within(call->core, CHORE_PURGE, PURGE_SOON_MS);
	answer_retention(call, &row);
}
