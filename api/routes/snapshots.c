#include "api/sandbox/snapshots.h"

#include "api/account/audit.h"
#include "api/http/query.h"
#include "api/routes/page.h"
#include "api/routes/pending.h"
#include "api/routes/sandbox_json.h"
#include "api/sandbox/sandbox.h"
#include "api/secrets/share.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

static json_t *snapshot_to_json(struct daemon *daemon, const struct snapshot_row *row)
{
	const struct sandbox_spec *spec = &row->spec;
	char share_id[MACHINE_ID_SIZE];
	struct error ignored;

	return json_pack("{ss ss? ss sb sb ss si sI sI so sb sb}", "id", row->id, "name",
			 text_or_null(row->name), "sandboxId", row->sandbox_id, "automatic",
			 !*row->name, "hasMemory", row->has_memory, "image", spec->image, "cpus",
			 spec->cpus, "memoryMib", (json_int_t)spec->memory_mib, "diskMib",
			 (json_int_t)spec->disk_mib, "createdAt", json_from_time(row->created_ns),
			 "shared", share_of_snapshot(daemon->db, row->id, share_id, &ignored) > 0,
			 "holdsRemovedSecrets", snapshots_hold_removed_secrets(row->id));
}

bool request_find_snapshot(struct request *request, const char *id_or_name,
			   struct snapshot_row *row)
{
	struct error err;
	int found =
		snapshot_rows_find(request->daemon->db, request->account, id_or_name, row, &err);

	if (found > 0 && !caller_reaches(&request->caller, row->sandbox_id, &row->spec))
		found = 0;
	if (found > 0)
		audit_set_named_subject(request->exchange, row->id, row->name);
	return request_found(request, found, "snapshot", id_or_name, &err);
}

static void answer_saved(struct pending *pending)
{
	autosnapshot struct snapshot_row row = { 0 };
	struct error err = { ECANCELED, "the snapshot was deleted in the meantime" };

	if (snapshot_rows_find(pending->daemon->db, pending->account, pending->subject, &row,
			       &err) > 0)
		answer_json(pending->exchange, 201, snapshot_to_json(pending->daemon, &row));
	else
		answer_failure(pending->exchange, &err);
}

static bool may_keep_snapshots(struct request *request, const struct sandbox_row *sandbox)
{
	const struct account_row *account = &request->caller.account;

	if (account->zero_retention)
		answer_error(request->exchange, 409,
			     "with zero data retention, no named snapshot is kept; see 'sbx "
			     "data-retention status'");
	else if (account->snapshots_off || sandbox->spec.snapshots_off)
		answer_error(request->exchange, 409,
			     "snapshots are off for this sandbox; a new one can have them on");
	else
		return true;
	return false;
}

void route_save_snapshot(struct request *request)
{
	autorow struct sandbox_row sandbox = { 0 };
	autosnapshot struct snapshot_row same_name = { 0 };
	struct order order = { .kind = ORDER_SNAPSHOT };
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *name = fields_name(&f);

	fields_require(&f, "name");
	if (!request_fields_ok(request, &f) || !request_find_lasting_sandbox(request, &sandbox) ||
	    !may_keep_snapshots(request, &sandbox))
		return;

	int taken =
		snapshot_rows_find(request->daemon->db, request->account, name, &same_name, &err);

	if (taken > 0)
		snapshots_refuse_name(name, &err);
	if (taken) {
		answer_failure(request->exchange, &err);
		return;
	}
	random_hex(order.snapshot_id, MACHINE_ID_DIGITS);
	snprintf(order.snapshot_name, sizeof(order.snapshot_name), "%s", name);
	sandbox_order(request->daemon, &sandbox, &order,
		      pending_begin(request, order.snapshot_id, answer_saved));
}

static json_t *list_item(struct daemon *daemon, sqlite3_stmt *statement)
{
	autosnapshot struct snapshot_row row = { 0 };

	snapshot_rows_read(statement, &row);
	return snapshot_to_json(daemon, &row);
}

void route_list_snapshots(struct request *request)
{
	autobuffer struct buffer sandbox_id = { 0 };
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (fields_any(&f, "sandboxId") &&
	    query_bytes(buffer_text(&request->exchange->request.target), "sandboxId",
			&sandbox_id) &&
	    !is_machine_id(buffer_text(&sandbox_id)))
		fields_fail(&f, "sandboxId", "must be a sandbox's id, not its name");
	if (request_fields_ok(request, &f))
		page_answer(request, page, "snapshots",
			    snapshot_rows_after(request->daemon->db, request->account, page.cursor,
						text_or_null(buffer_text(&sandbox_id)),
						caller_reach(&request->caller), &err),
			    list_item, &err);
}

void route_get_snapshot(struct request *request)
{
	autosnapshot struct snapshot_row row = { 0 };

	if (request_find_snapshot(request, request->params[0], &row))
		answer_json(request->exchange, 200, snapshot_to_json(request->daemon, &row));
}

void route_delete_snapshot(struct request *request)
{
	autosnapshot struct snapshot_row row = { 0 };
	struct error err;

	if (request_find_snapshot(request, request->params[0], &row))
		answer_outcome(request->exchange, snapshots_remove(request->daemon, row.id, &err),
			       &err);
}
