#include "api/store/usage_rows.h"

#include "api/store/db.h"

#define INSERT                                                                             \
	"INSERT INTO usage (account, sandbox_id, cpus, memory_mib, disk_mib, started_ns, " \
	"ended_ns) "
/* What a sandbox holds in its state. */
#define HELD                                                                             \
	"iif(state IN ('creating', 'running'), spec ->> '$.cpus', 0) AS cpus, "          \
	"iif(state IN ('creating', 'running', 'paused'), spec ->> '$.memoryMib', 0) AS " \
	"memory_mib, "                                                                   \
	"spec ->> '$.diskMib' AS disk_mib"
#define WENT_DOWN "max(since_ns, (SELECT value FROM node WHERE name = 'alive_ns'))"

int usage_rows_end_state(struct store *store, const char *sandbox_id, uint64_t now_ns,
			 struct error *err)
{
	static const char sql[] =
		INSERT "SELECT account, id, " HELD ", since_ns, ?2 FROM sandboxes WHERE id = ?1 "
		       "AND state NOT IN ('creating', 'deleting') AND json_valid(spec)";

	return db_change(store, QUICK, err, sql, "ti", sandbox_id, now_ns);
}

void usage_rows_note_alive(struct store *store)
{
	static const char sql[] = "UPDATE node SET value = now_ns() "
				  "WHERE name = 'alive_ns' AND EXISTS (SELECT 1 FROM sandboxes)";
	struct error ignored;

	db_execute(store->db, sql, &ignored);
}

int usage_rows_note_downtime(struct store *store, const char *sandbox_id, struct error *err)
{
	static const char *const steps[] = {
		INSERT "SELECT account, id, " HELD ", since_ns, " WENT_DOWN
		       " FROM sandboxes WHERE id = ?1",
		INSERT "SELECT account, id, 0, 0, spec ->> '$.diskMib', " WENT_DOWN
		       ", ?2 FROM sandboxes WHERE id = ?1",
		"UPDATE sandboxes SET since_ns = ?2 WHERE id = ?1",
		NULL,
	};

	return db_change_in_steps(store, QUICK, steps, sandbox_id, clock_wall_ns(), err);
}

int usage_rows_list(struct store *store, int64_t account, struct period period, struct page *page,
		    struct error *err)
{
	static const char sql[] =
		"SELECT serial, sandbox_id AS sandboxId, cpus, memory_mib AS memoryMib, "
		"disk_mib AS diskMib, started_ns AS 'time:startedAt', ended_ns AS 'time:endedAt' "
		"FROM usage WHERE account = ?1 AND ended_ns > ?2 AND started_ns < ?3 "
		"AND serial > ?4 ORDER BY serial";

	return db_list(db_query(store, err, sql, "iiii", account, period.from_ns, period.to_ns,
				page->cursor),
		       NULL, page, err);
}

json_t *usage_rows_total(struct store *store, int64_t account, struct period period,
			 struct error *err)
{
	static const char sql[] =
		"SELECT round(total(cpus * seconds), 3) AS vcpuSeconds, "
		"round(total(memory_mib * seconds), 3) AS memoryMibSeconds, "
		"round(total(disk_mib * seconds), 3) AS diskMibSeconds FROM ("
		"SELECT *, max(min(ended_ns, ?3) - max(started_ns, ?2), 0) / 1e9 AS seconds FROM ("
		" SELECT cpus, memory_mib, disk_mib, started_ns, ended_ns FROM usage "
		" WHERE account = ?1 UNION ALL SELECT " HELD ", since_ns, now_ns() FROM sandboxes "
		" WHERE account = ?1 AND state NOT IN ('creating', 'deleting')))";

	return db_record(db_query(store, err, sql, "iii", account, period.from_ns, period.to_ns),
			 err);
}

json_t *usage_rows_of_node(struct store *store, struct error *err)
{
	static const char sql[] =
		"WITH held AS (SELECT " HELD " FROM sandboxes) "
		"SELECT 'sandboxes' AS name, value AS state, "
		" (SELECT count(*) FROM sandboxes WHERE state = value) AS value FROM "
		" json_each(json_array('creating', 'running', 'paused', 'stopped', 'crashed')) "
		"UNION ALL SELECT 'accounts', value, "
		" (SELECT count(*) FROM accounts WHERE state = value) "
		" FROM json_each(json_array('open', 'closed')) "
		"UNION ALL SELECT 'snapshots', NULL, count(*) FROM snapshots "
		"UNION ALL SELECT 'vcpus', NULL, sum(cpus) FROM held "
		"UNION ALL SELECT 'memory_promised_bytes', NULL, sum(memory_mib) << 20 FROM held "
		"UNION ALL SELECT 'webhook_deliveries_pending', NULL, count(due_ns) FROM "
		"deliveries";

	return db_records(db_query(store, err, sql, ""), err);
}
