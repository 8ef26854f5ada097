#include "api/core/find.h"
#include "api/core/upkeep/purge.h"
#include "api/node/node.h"
#include "api/store/account_rows.h"
#include "api/store/snapshot_rows.h"

static void answer_retention(struct call *call, const struct account_row *row)
{
	struct error err;
	json_t *answer = account_rows_count_kept(call->core->store, row->serial, &err);

	json_object_update_new(
		answer, json_pack("{sb sb sb sb}", "zeroDataRetention", row->zero_retention,
				  "snapshots", !row->snapshots_off, "monitoring",
				  !row->monitoring_off, "deleting", purge_is_owed(call->core)));
	call_give_or_fail(call, answer, &err);
}

void op_get_data_retention(struct call *call)
{
	answer_retention(call, &call->caller.account);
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
	return 0;
}

static int store_retention(struct call *call, struct account_row *row, struct error *err)
{
	row->zero_retention = flag_or(call->input, "zeroDataRetention", row->zero_retention);
	row->snapshots_off = !flag_or(call->input, "snapshots", !row->snapshots_off);
	row->monitoring_off = !flag_or(call->input, "monitoring", !row->monitoring_off);
	if (!flag_or(call->input, "snapshots", true) &&
	    snapshot_rows_discard_all(call->core->store, row->serial, err) < 0)
		return -1;
	return account_rows_update(call->core->store, row, err);
}

void op_set_data_retention(struct call *call)
{
	struct account_row row;
	struct error err;

	if (!find_account(call, &row))
		return;
	if (require_confirmation(call, &row, &err) < 0 ||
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
