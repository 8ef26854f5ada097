#include "api/account/purge.h"
#include "api/routes/router.h"
#include "api/store/snapshot_rows.h"

#define SANDBOXES "(SELECT count(*) FROM sandboxes WHERE account = ?1 AND "
#define SNAPSHOTS "(SELECT count(*) FROM snapshots WHERE account = ?1 AND NOT is_discarded AND "

struct setting {
	sqlite3 *db;
	struct account_row row;
	bool deletes_snapshots;
};

static json_t *count_kept(sqlite3 *db, int64_t account, struct error *err)
{
	autofinalize sqlite3_stmt *query = db_query(
		db, err,
		"SELECT " SANDBOXES
		"state IN ('stopped', 'crashed')) AS archivedSandboxes, " SANDBOXES
		"state IN ('creating', 'running', 'paused')) AS liveSandboxes, " SANDBOXES
		"state != 'deleting' AND spec ->> '$.monitoring' IS NOT 0) AS "
		"monitoredSandboxes, " SNAPSHOTS "name IS NOT NULL) AS namedSnapshots, " SNAPSHOTS
		"name IS NULL) AS automaticSnapshots",
		"i", account);
	json_t *counts = db_step(query, err) < 0 ? NULL : json_object();

	for (int i = 0; counts && i < sqlite3_column_count(query); i++)
		json_object_set_new(counts, sqlite3_column_name(query, i),
				    json_integer(sqlite3_column_int64(query, i)));
	return counts;
}

static void answer_retention(struct request *request, const struct account_row *row)
{
	struct error err;
	autojson json_t *counts = count_kept(request->daemon->db, row->serial, &err);

	if (!counts) {
		answer_failure(request->exchange, &err);
		return;
	}

	json_t *answer =
		json_pack("{sb sb sb}", "zeroDataRetention", row->zero_retention, "snapshots",
			  !row->snapshots_off, "monitoring", !row->monitoring_off);

	json_object_update(answer, counts);
	json_object_set_new(answer, "deleting", json_boolean(purge_is_owed(request->daemon)));
	answer_json(request->exchange, 200, answer);
}

void route_get_retention(struct request *request)
{
	answer_retention(request, &request->caller.account);
}

static int store(void *context, struct error *err)
{
	const struct setting *setting = context;

	if (setting->deletes_snapshots &&
	    snapshot_rows_discard_all(setting->db, setting->row.serial, err) < 0)
		return -1;
	return account_rows_update(setting->db, &setting->row, err);
}

static void read_setting(struct fields *f, struct setting *setting, const json_t *counts)
{
	long long snapshots =
		number_field(counts, "namedSnapshots") + number_field(counts, "automaticSnapshots");
	struct account_row *row = &setting->row;
	bool kept_data = !row->zero_retention, is_confirmed = fields_bool(f, "confirm", false);

	row->zero_retention = fields_bool(f, "zeroDataRetention", row->zero_retention);
	row->snapshots_off = !fields_bool(f, "snapshots", !row->snapshots_off);
	row->monitoring_off = !fields_bool(f, "monitoring", !row->monitoring_off);
	setting->deletes_snapshots = !fields_bool(f, "snapshots", true);
	if (!is_confirmed && kept_data && row->zero_retention)
		fields_fail(
			f, "confirm",
			"must be true, since this deletes %lld stopped sandboxes and %lld named "
			"snapshots, and every sandbox that stops later",
			number_field(counts, "archivedSandboxes"),
			number_field(counts, "namedSnapshots"));
	if (!is_confirmed && setting->deletes_snapshots && snapshots)
		fields_fail(f, "confirm", "must be true, since this deletes %lld snapshots",
			    snapshots);
}

void route_set_retention(struct request *request)
{
	struct setting setting = { .db = request->daemon->db };
	struct error err;
	autojson json_t *counts = count_kept(setting.db, request->account, &err);

	if (!counts) {
		answer_failure(request->exchange, &err);
		return;
	}

	struct fields f = fields_begin(request->body, &err);

	if (!request_find_account(request, "", &setting.row))
		return;
	read_setting(&f, &setting, counts);
	if (!request_fields_ok(request, &f))
		return;
	if (db_atomically_deleting(setting.db, store, &setting, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		answer_retention(request, &setting.row);
}
