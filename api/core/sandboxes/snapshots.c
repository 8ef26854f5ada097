#include "api/core/lifecycle/snapshots.h"
#include "api/core/find.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/listing.h"
#include "api/node/node.h"
#include "api/store/snapshot_rows.h"

static json_t *snapshot_to_json(void *core, const void *snapshot)
{
	const struct snapshot_row *row = snapshot;
	const struct sandbox_spec *spec = &row->spec;
	char share_id[MACHINE_ID_SIZE];
	struct error ignored;

	return json_pack(
		"{ss ss? ss sb sb ss sI sI sI so sb sb so}", "id", row->id, "name",
		text_or_null(row->name), "sandboxId", row->sandbox_id, "automatic", !*row->name,
		"hasMemory", row->has_memory, "image", spec->image, "cpus", (json_int_t)spec->cpus,
		"memoryMib", (json_int_t)spec->memory_mib, "diskMib", (json_int_t)spec->disk_mib,
		"createdAt", json_from_time(row->created_ns), "shared",
		share_rows_of_snapshot(((struct core *)core)->store, row->id, share_id, &ignored) >
			0,
		"holdsRemovedSecrets", row->is_stale || snapshot_is_stale(row->id), "inBucket",
		((struct core *)core)->cluster
			? json_boolean(row->upload.is_current && row->upload.time_ns)
			: json_null());
}

static void answer_saved(struct call *call)
{
	autosnapshot struct snapshot_row row = { 0 };
	struct error err = { FAULT_CONFLICT, "the snapshot was deleted in the meantime" };

	if (snapshot_rows_get(call->core->store, call->subject, &row, &err) > 0)
		call_give(call, snapshot_to_json(call->core, &row));
	else
		call_fail(call, &err);
}

static int admit(struct call *call, const struct sandbox_row *sandbox, const char *name,
		 struct error *err)
{
	const struct account_row *account = &call->caller.account;
	autosnapshot struct snapshot_row same_name = { 0 };

	if (account->zero_retention)
		return fault_set(err, FAULT_CONFLICT,
				 "with zero data retention, no named snapshot is kept");
	if (account->snapshots_off || sandbox->spec.snapshots_off)
		return fault_set(err, FAULT_CONFLICT,
				 "snapshots are off for this sandbox; a new one can have them on");
	int taken = snapshot_rows_find(call->core->store, account->serial, name, &same_name, err);

	if (taken > 0)
		err->code = FAULT_NAME_TAKEN;
	return taken ? fault_name_taken(err, "a snapshot", name) : 0;
}

void op_save_snapshot(struct call *call)
{
	autorow struct sandbox_row sandbox = { 0 };
	struct order order = { .kind = ORDER_SNAPSHOT };
	struct error err;

	if (!find_lasting_sandbox(call, &sandbox))
		return;
	random_hex(order.snapshot_id, MACHINE_ID_DIGITS);
	copy_text(order.snapshot_name, text_field(call->input, "name"));
	copy_text(order.snapshot_mark, call->caller.key.mark);
	if (admit(call, &sandbox, order.snapshot_name, &err) < 0)
		call_fail(call, &err);
	else
		sandbox_order(call->core, &sandbox, &order,
			      call_await(call, order.snapshot_id, answer_saved));
}

void op_list_snapshots(struct call *call)
{
	struct page page = page_of(call, snapshot_to_json);
	struct error err;

	page_give(call, "snapshots", &page,
		  snapshot_rows_list(call->core->store, call->caller.account.serial,
				     given_text(call->input, "sandboxId"),
				     caller_reach(&call->caller), &page, &err),
		  &err);
}

void op_get_snapshot(struct call *call)
{
	autosnapshot struct snapshot_row row = { 0 };

	if (find_snapshot(call, text_field(call->input, "snapshot"), &row))
		call_give(call, snapshot_to_json(call->core, &row));
}

void op_delete_snapshot(struct call *call)
{
	autosnapshot struct snapshot_row row = { 0 };
	struct error err;

	if (find_snapshot(call, text_field(call->input, "snapshot"), &row))
		call_give_outcome(call, snapshots_remove(call->core, row.id, &err), &err);
}
