#include "api/store/leftovers.h"

#include "api/store/db.h"

#define OF_ACCOUNTS "account IN (SELECT id FROM accounts WHERE "
#define SANDBOXES                                                                 \
	"SELECT id FROM sandboxes WHERE state != 'deleting' AND " SQL_IN_OUR_CARE \
	" AND " OF_ACCOUNTS
#define SNAPSHOTS "SELECT id FROM snapshots WHERE " OF_ACCOUNTS
#define STAYS_AT_REST SQL_AT_REST " AND moving_as IS NULL"
/* Another node's only if the bucket has all of it. */
#define CAN_BE_CHANGED(id) \
	"(node = own_node() OR " id " IN (SELECT subject FROM uploads WHERE is_uploaded != 0))"

static const char *const queries[LEFTOVER_KINDS] = {
	[ACCOUNTS_TO_ERASE] =
		"SELECT public_id FROM accounts WHERE state = 'closed' AND closed_ns <= ?",
	[SANDBOXES_TO_DELETE] = SANDBOXES
	"state = 'erased') UNION " SANDBOXES
	"state = 'closed') AND (ephemeral != 0 OR state = 'creating') UNION " SANDBOXES
	"zero_retention != 0) AND " STAYS_AT_REST,
	[SANDBOXES_TO_STOP] = SANDBOXES
	"state = 'closed') AND state IN ('running', 'paused') AND node = own_node()",
	[SNAPSHOTS_TO_DELETE] = SNAPSHOTS "state = 'erased') UNION " SNAPSHOTS
					  "zero_retention != 0) AND name IS NOT NULL "
					  "UNION SELECT id FROM snapshots WHERE is_discarded != 0",
	[SHARES_TO_DELETE] = "SELECT id FROM shares WHERE NOT EXISTS (SELECT 1 FROM snapshots s "
			     "WHERE s.id = snapshot_id)",
	[IMAGES_TO_DELETE] = "SELECT id FROM images WHERE " OF_ACCOUNTS "state = 'erased')",
	[VOLUMES_TO_DELETE] = "SELECT id FROM volumes WHERE " OF_ACCOUNTS "state = 'erased') "
			      "OR name = '' AND " OF_ACCOUNTS "zero_retention != 0)",
	[SANDBOXES_OVERDUE] =
		"SELECT s.id FROM sandboxes s JOIN accounts a ON a.id = s.account "
		"WHERE a.state = 'open' AND s." STAYS_AT_REST " AND " SQL_IN_OUR_CARE " AND ("
		" delete_stopped_ms != 0 AND since_ns + delete_stopped_ms * 1000000 <= ?2 OR"
		" expires_ns BETWEEN 1 AND ?2 AND on_expiry = 'delete')",
	[SNAPSHOTS_TO_RENEW] =
		"SELECT id FROM (SELECT s.id, coalesce((SELECT holder FROM uploads "
		"WHERE subject = s.id), own_node()) AS node FROM " SQL_OUTDATED_SNAPSHOTS
		") o WHERE " SQL_IN_OUR_CARE " AND " CAN_BE_CHANGED("id"),
	[SANDBOXES_TO_RENEW] =
		"SELECT s.id FROM " SQL_OUTDATED_SANDBOXES
		" AND state != 'deleting' AND " SQL_IN_OUR_CARE " AND " CAN_BE_CHANGED(
			"s.id") " UNION " SANDBOXES
				"snapshots_off != 0) AND has_snapshots != 0 AND " CAN_BE_CHANGED(
					"id") " UNION " SANDBOXES
					      "monitoring_off != 0) AND has_monitoring != 0 "
					      "AND " CAN_BE_CHANGED("id"),
};

json_t *leftovers_find(struct store *store, enum leftover kind, uint64_t closed_by_ns,
		       uint64_t now_ns, struct error *err)
{
	return db_texts(db_query(store, err, queries[kind], "ii", closed_by_ns, now_ns), err);
}
