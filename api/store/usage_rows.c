#include "api/store/usage_rows.h"

#include "api/store/db.h"

#define INSERT                                                                             \
	"INSERT INTO usage (account, sandbox_id, cpus, memory_mib, disk_mib, started_ns, " \
	"ended_ns) "
/* What a sandbox holds in its state. */
#define HELD                                                       \
	"iif(state IN ('creating', 'running'), cpus, 0) AS cpus, " \
	"iif(state IN ('creating', 'running', 'paused'), memory_mib, 0) AS memory_mib, disk_mib"
#define WENT_DOWN "max(since_ns, (SELECT alive_ns FROM nodes n WHERE n.id = node))"

int usage_rows_end_state(struct store *store, const char *sandbox_id, uint64_t now_ns,
			 struct error *err)
{
	static const char sql[] =
		INSERT "SELECT account, id, " HELD ", since_ns, ?2 FROM sandboxes WHERE id = ?1 "
		       "AND state NOT IN ('creating', 'deleting') AND disk_mib IS NOT NULL";

	return db_change(store, QUICK, err, sql, "ti", sandbox_id, now_ns);
}

void usage_rows_note_alive(struct store *store)
{
	static const char sql[] = "UPDATE nodes SET alive_ns = now_ns() "
				  "WHERE id = own_node() AND EXISTS (SELECT 1 FROM sandboxes)";
	struct error ignored;

	db_change(store, EXPENDABLE, &ignored, sql, "");
}

int usage_rows_note_downtime(struct store *store, const char *sandbox_id, struct error *err)
{
	static const char *const steps[] = {
		INSERT "SELECT account, id, " HELD ", since_ns, " WENT_DOWN
		       " FROM sandboxes WHERE id = ?1",
		INSERT "SELECT account, id, 0, 0, disk_mib, " WENT_DOWN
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
		"SELECT serial, sandbox_id AS `sandboxId`, cpus, memory_mib AS `memoryMib`, "
		"disk_mib AS `diskMib`, started_ns AS `time:startedAt`, ended_ns AS `time:endedAt` "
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
		"SELECT round(coalesce(sum(cpus * seconds), 0), 3) AS `vcpuSeconds`, "
		"round(coalesce(sum(memory_mib * seconds), 0), 3) AS `memoryMibSeconds`, "
		"round(coalesce(sum(disk_mib * seconds), 0), 3) AS `diskMibSeconds` FROM ("
		"SELECT *, max(min(ended_ns, ?3) - max(started_ns, ?2), 0) / 1e9 AS seconds FROM ("
		" SELECT cpus, memory_mib, disk_mib, started_ns, ended_ns FROM usage "
		" WHERE account = ?1 UNION ALL SELECT " HELD ", since_ns, now_ns() FROM sandboxes "
		" WHERE account = ?1 AND state NOT IN ('creating', 'deleting')) u) t";

	return db_record(db_query(store, err, sql, "iii", account, period.from_ns, period.to_ns),
			 err);
}

json_t *usage_rows_of_node(struct store *store, struct error *err)
{
	static const char sql[] =
		"WITH held AS (SELECT state, " HELD " FROM sandboxes WHERE node = own_node()), "
		"of_sandboxes (kind) AS (VALUES ('creating'), ('running'), ('paused'), ('stopped'),"
		" ('crashed')), of_accounts (kind) AS (VALUES ('open'), ('closed')) "
		"SELECT 'sandboxes' AS name, kind AS state,"
		" (SELECT count(*) FROM held WHERE state = kind) AS value FROM of_sandboxes "
		"UNION ALL SELECT 'accounts', kind,"
		" (SELECT count(*) FROM accounts WHERE state = kind) FROM of_accounts "
		"UNION ALL SELECT 'snapshots', NULL, count(*) FROM snapshots "
		"UNION ALL SELECT 'vcpus', NULL, sum(cpus) FROM held "
		"UNION ALL SELECT 'memory_promised_bytes', NULL, sum(memory_mib) * 1048576 FROM "
		"held "
		"UNION ALL SELECT 'webhook_deliveries_pending', NULL, count(due_ns) FROM "
		"deliveries";

	return db_records(db_query(store, err, sql, ""), err);
}
