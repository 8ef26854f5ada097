#include "api/store/stored_items.h"

#include "api/store/db.h"

#define SANDBOXES                                                                            \
	"SELECT 'sandbox' AS kind, id, name, iif(state = 'creating', 'starting', state) AS " \
	"state, " SQL_SANDBOX_DISK_MIB " AS `quotaMib` FROM sandboxes WHERE account = ?1 AND "

json_t *stored_items_list(struct store *store, int64_t account, struct error *err)
{
	static const char sql[] = SANDBOXES
		"state != 'deleting' UNION ALL "
		"SELECT 'snapshot', id, name, NULL, iif(name IS NULL, 0, " SQL_SNAPSHOT_DISK_MIB
		") "
		"FROM snapshots WHERE account = ?1 UNION ALL "
		"SELECT 'share', id, (SELECT name FROM snapshots s WHERE s.id = snapshot_id), NULL,"
		" disk_mib FROM shares WHERE account = ?1 UNION ALL "
		"SELECT 'image', id, name, NULL, disk_bytes / 1048576 "
		"FROM images WHERE account = ?1 UNION ALL "
		"SELECT iif(name = '', 'buildCache', 'volume'), id, nullif(name, ''), NULL, "
		"size_mib "
		"FROM volumes WHERE account = ?1";

	return db_records(db_query(store, err, sql, "i", account), err);
}

json_t *stored_items_stopped(struct store *store, int64_t account, uint64_t since_ns,
			     struct error *err)
{
	static const char sql[] = SANDBOXES SQL_AT_REST " AND moving_as IS NULL AND since_ns <= ?2";

	return db_records(db_query(store, err, sql, "ii", account, since_ns), err);
}
