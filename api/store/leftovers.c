#include "api/store/leftovers.h"

#include "api/store/db.h"

#define OF_ACCOUNTS "account IN (SELECT id FROM accounts WHERE "
#define SANDBOXES "SELECT id FROM sandboxes WHERE state != 'deleting' AND " OF_ACCOUNTS
#define SNAPSHOTS "SELECT id FROM snapshots WHERE " OF_ACCOUNTS

static const char *const queries[LEFTOVER_KINDS] = {
	[ACCOUNTS_TO_ERASE] =
		"SELECT public_id FROM accounts WHERE state = 'closed' AND closed_ns <= ?",
	[SANDBOXES_TO_DELETE] =
		SANDBOXES "state = 'erased') UNION " SANDBOXES
			  "state = 'closed') AND (ephemeral OR state = 'creating') UNION " SANDBOXES
			  "zero_retention) AND state IN ('stopped', 'crashed')",
	[SANDBOXES_TO_STOP] = SANDBOXES "state = 'closed') AND state IN ('running', 'paused')",
	[SNAPSHOTS_TO_DELETE] = SNAPSHOTS "state = 'erased') UNION " SNAPSHOTS
					  "zero_retention) AND name IS NOT NULL "
					  "UNION SELECT id FROM snapshots WHERE is_discarded",
	[SHARES_TO_DELETE] =
		"SELECT id FROM shares WHERE snapshot_id NOT IN (SELECT id FROM snapshots)",
	[IMAGES_TO_DELETE] = "SELECT id FROM images WHERE " OF_ACCOUNTS "state = 'erased')",
	[VOLUMES_TO_DELETE] = "SELECT id FROM volumes WHERE " OF_ACCOUNTS "state = 'erased') "
			      "OR name = '' AND " OF_ACCOUNTS "zero_retention)",
	[SANDBOXES_OVERDUE] =
		"SELECT s.id FROM sandboxes s JOIN accounts a ON a.id = s.account "
		"WHERE a.state = 'open' AND s.state IN ('stopped', 'crashed') AND ("
		" delete_stopped_ms AND since_ns + delete_stopped_ms * 1000000 <= ?2 OR"
		" expires_ns BETWEEN 1 AND ?2 AND spec ->> '$.onExpiry' = 'delete')",
	[SNAPSHOTS_TO_RENEW] = "SELECT s.id FROM " SQL_OUTDATED_SNAPSHOTS,
	[SANDBOXES_TO_RENEW] = "SELECT s.id FROM " SQL_OUTDATED_SANDBOXES
			       " AND state != 'deleting' UNION " SANDBOXES
			       "snapshots_off) AND spec ->> '$.snapshots' IS NOT 0 UNION " SANDBOXES
			       "monitoring_off) AND spec ->> '$.monitoring' IS NOT 0",
};

json_t *leftovers_find(struct store *store, enum leftover kind, uint64_t closed_by_ns,
		       uint64_t now_ns, struct error *err)
{
	return db_texts(db_query(store, err, queries[kind], "ii", closed_by_ns, now_ns), err);
}
