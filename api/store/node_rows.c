#include "api/store/node_rows.h"

#include "api/model/paths.h"
#include "api/store/db.h"

#define MINUTE_NS "60000000000"
#define ASK_AGAIN " ON CONFLICT (node, kind, subject) DO UPDATE SET round = tasks.round + 1"

int node_rows_register(struct store *store, const struct member *own, const json_t *blocked,
		       struct error *err)
{
	static const char sql[] =
		"INSERT INTO nodes (id, name, address, version, blocked, seen_ns) "
		"VALUES (own_node(), ?1, ?2, ?3, ?4, now_ns()) ON CONFLICT (id) DO UPDATE "
		"SET name = ?1, address = ?2, version = ?3, blocked = ?4";
	autofree char *ranges = json_dumps(blocked, JSON_COMPACT);

	return db_change(store, DURABLE, err, sql, "tttt", own->name, own->address, own->version,
			 ranges);
}

json_t *node_rows_others(struct store *store, struct error *err)
{
	static const char sql[] = "SELECT name, address, blocked AS `json:blocked` FROM nodes "
				  "WHERE id != own_node() AND address != ''";

	return db_records(db_query(store, err, sql, ""), err);
}

int64_t node_rows_is_founder(struct store *store, struct error *err)
{
	return db_count(store, err, "SELECT founder = own_node() FROM cluster", "");
}

enum report_outcome node_rows_report(struct store *store, const struct member *own,
				     struct error *err)
{
	static const char sql[] =
		"UPDATE nodes SET seen_ns = now_ns(), is_lost = 0, is_accepting = ?, "
		"memory_limit_mib = ?, memory_used_mib = ?, sandboxes = ?, warm_images = ? "
		"WHERE id = own_node() RETURNING EXISTS (SELECT 1 FROM tasks WHERE node = id)";

	if (db_change(store, QUICK, err, sql, "iiiit", (int64_t)own->is_accepting,
		      own->memory_limit_mib, own->memory_used_mib, own->sandboxes,
		      own->warm_images) < 0)
		return REPORT_FAILED;
	return !store->changed	 ? REPORT_WAS_REMOVED
	       : store->returned ? REPORT_HAS_TASKS
				 : REPORT_DONE;
}

static void read_row(struct query *query, struct member *row)
{
	*row = (struct member){ .seen_ns = db_integer(query, 4),
				.silent_ms = db_integer(query, 5),
				.is_lost = db_integer(query, 6),
				.draining = db_integer(query, 7),
				.is_accepting = db_integer(query, 8),
				.memory_limit_mib = db_integer(query, 9),
				.memory_used_mib = db_integer(query, 10),
				.sandboxes = db_integer(query, 11) };
	db_copy_text(row->id, query, 0);
	db_copy_text(row->name, query, 1);
	db_copy_text(row->address, query, 2);
	db_copy_text(row->version, query, 3);
	db_copy_text(row->warm_images, query, 12);
}

int node_rows_list(struct store *store, struct members *members, struct error *err)
{
	static const char sql[] =
		"SELECT id, name, address, version, seen_ns, max(now_ns() - seen_ns, 0) / 1000000, "
		"is_lost, draining, is_accepting, memory_limit_mib, memory_used_mib, sandboxes, "
		"warm_images FROM nodes ORDER BY name, id";
	autoquery struct query *query = db_query(store, err, sql, "");
	int found = db_step(query, err);

	if (found < 0)
		return -1;
	for (members->count = 0; found > 0; found = db_step(query, err)) {
		members->all = xrealloc(members->all, (members->count + 1) * sizeof(*members->all));
		read_row(query, &members->all[members->count++]);
	}
	return found;
}

int node_rows_set_draining(struct store *store, const char *id, enum draining draining,
			   struct error *err)
{
	return db_change(store, DURABLE | FOR_ALL_NODES, err,
			 "UPDATE nodes SET draining = ? WHERE id = ?", "it", (int64_t)draining, id);
}

json_t *node_rows_guests(struct store *store, const char *id, struct error *err)
{
	static const char sql[] = "SELECT id, account, parent_id AS `parentId` FROM sandboxes "
				  "WHERE node = ? AND state IN ('running', 'paused')";

	return db_records(db_query(store, err, sql, "t", id), err);
}

int node_rows_mark_lost(struct store *store, const char *id, uint64_t silent_ms, struct error *err)
{
	static const char sql[] = "UPDATE nodes SET is_lost = 1 "
				  "WHERE id = ? AND is_lost = 0 AND seen_ns < now_ns() - ?";

	return db_change(store, DURABLE | FOR_ALL_NODES, err, sql, "ti", id, silent_ms * NS_PER_MS)
		       ?: store->changed;
}

static int remove_node(struct store *store, const char *id, struct error *err)
{
	static const char *const steps[] = {
		"DELETE FROM sandboxes WHERE node = ?1 "
		"AND (ephemeral != 0 OR state IN ('creating', 'deleting'))",

		"INSERT INTO usage (account, sandbox_id, cpus, memory_mib, disk_mib, started_ns, "
		"ended_ns) SELECT account, id, iif(state = 'running', cpus, 0), "
		"iif(" SQL_AT_REST ", 0, memory_mib), disk_mib, since_ns, max(since_ns, ?2) "
		"FROM sandboxes WHERE node = ?1 AND NOT EXISTS ("
		" SELECT 1 FROM uploads WHERE subject = id AND is_uploaded != 0)",

		/* Its volumes may have been uploaded at another moment than its memory. */
		"UPDATE archives a SET drops_memory = 1 FROM sandboxes s WHERE s.id = a.id "
		"AND s.node = ?1 AND has_volumes AND version != uploaded_version",

		"UPDATE sandboxes s SET since_ns = max(since_ns, ?2), moving_as = NULL, "
		"state = iif(has_upload, 'stopped', 'crashed'), state_reason = 'its node was "
		"removed, and ' || iif(has_upload, 'it is as it was last uploaded', "
		"'nothing of it had been uploaded') FROM (SELECT o.id, manifest IS NOT NULL AS "
		"has_upload FROM sandboxes o LEFT JOIN archives a ON a.id = o.id WHERE o.node = ?1 "
		"AND (version = uploaded_version) IS NOT TRUE) l WHERE l.id = s.id",

		"INSERT INTO archives (id, parent, account, node) SELECT id, '" PATH_SANDBOXES
		"', account, node FROM sandboxes WHERE node = ?1 ON CONFLICT DO NOTHING",
		"UPDATE sandboxes SET node = '', epoch = epoch + 1 WHERE node = ?1",
		"DELETE FROM volumes WHERE name = '' AND id IN (SELECT id FROM archives WHERE node "
		"= ?1)",

		/* A new number, so that no copy on that machine passes for this one. */
		"UPDATE archives SET version = version + 1, uploaded_version = version + 1 "
		"WHERE node = ?1 AND version != uploaded_version",
		"UPDATE archives SET node = '' WHERE node = ?1",
		NULL,
	};

	if (db_change(store, DURABLE | FOR_ALL_NODES, err,
		      "DELETE FROM nodes WHERE id = ? AND is_lost != 0 RETURNING seen_ns", "t",
		      id) < 0)
		return -1;
	return store->changed
		       ? db_change_in_steps(store, DURABLE, steps, id, store->returned, err) ?: 1
		       : 0;
}

int node_rows_remove(struct store *store, const char *id, struct error *err)
{
	return store_atomically(store, err, remove_node(store, id, err));
}

json_t *node_rows_count_left(struct store *store, const char *id, struct error *err)
{
	static const char sql[] =
		"SELECT (SELECT count(*) FROM sandboxes WHERE node = ?1"
		" AND (NOT " SQL_AT_REST " OR moving_as IS NOT NULL)) AS guests, "
		"(SELECT count(*) FROM archives a WHERE a.node = ?1 AND " SQL_AWAITS_UPLOAD
		") AS uploading";

	return db_record(db_query(store, err, sql, "t", id), err);
}

int task_rows_post_to_owner(struct store *store, const char *sandbox_id, struct error *err)
{
	static const char sql[] = "INSERT INTO tasks SELECT node, '" TASK_REVIEW_SANDBOX
				  "', id FROM sandboxes WHERE id = ? AND node != ''" ASK_AGAIN;

	return db_change(store, DURABLE, err, sql, "t", sandbox_id);
}

int task_rows_post_to_others(struct store *store, const char *kind, int64_t account,
			     struct error *err)
{
	static const char sql[] = "INSERT INTO tasks SELECT id, ?, ?::text FROM nodes WHERE id != "
				  "own_node() ORDER BY id" ASK_AGAIN;

	return store_is_shared(store) ? db_change(store, DURABLE, err, sql, "ti", kind, account)
				      : 0;
}

json_t *task_rows_list(struct store *store, struct error *err)
{
	return db_records(
		db_query(store, err,
			 "SELECT kind, subject, round FROM tasks WHERE node = own_node() LIMIT 256",
			 ""),
		err);
}

int task_rows_finish(struct store *store, const json_t *task, struct error *err)
{
	static const char sql[] = "DELETE FROM tasks WHERE node = own_node() AND kind = ? AND "
				  "subject = ? AND round = ?";

	return db_change(store, QUICK, err, sql, "tti", text_field(task, "kind"),
			 text_field(task, "subject"), number_field(task, "round"));
}

int ssh_port_rows_offer(struct store *store, const struct endpoint *range, struct error *err)
{
	static const char sql[] =
		"INSERT INTO ssh_ports SELECT p FROM generate_series(?, ?) p "
		"WHERE NOT EXISTS (SELECT 1 FROM ssh_ports WHERE port = p) ON CONFLICT DO NOTHING";

	return db_change(store, DURABLE, err, sql, "ii", (int64_t)range->port,
			 (int64_t)range->last_port);
}

/* The one that was taken longest ago, so that a port which was just given up is the last. */
int ssh_port_rows_take(struct store *store, const char *sandbox_id, const struct endpoint *range,
		       struct error *err)
{
	static const char sql[] =
		"UPDATE ssh_ports SET sandbox_id = ?1, taken_ns = now_ns() WHERE port = ("
		" SELECT port FROM ssh_ports WHERE sandbox_id IS NULL AND port + 0 BETWEEN ?2 AND "
		"?3"
		" ORDER BY taken_ns, port LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING port";

	return db_change(store, QUICK, err, sql, "tii", sandbox_id, (int64_t)range->port,
			 (int64_t)range->last_port)
		       ?: store->returned;
}

int ssh_port_rows_find(struct store *store, uint16_t port, char sandbox_id[MACHINE_ID_SIZE],
		       struct error *err)
{
	static const char sql[] =
		"SELECT s.id FROM ssh_ports JOIN sandboxes s ON s.id = sandbox_id "
		"JOIN accounts a ON a.id = account WHERE port = ? AND a.state = 'open'";

	return db_id(db_query(store, err, sql, "i", (int64_t)port), sandbox_id, err);
}

int rate_rows_take(struct store *store, int64_t account, uint64_t per_minute, struct error *err)
{
	static const char take[] =
		"INSERT INTO rates AS r VALUES (?1, now_ns() + ?2) ON CONFLICT (account) DO UPDATE "
		"SET paid_until_ns = max(r.paid_until_ns, now_ns()) + ?2 "
		"WHERE r.paid_until_ns + ?2 <= now_ns() + " MINUTE_NS;
	static const char wait[] = "SELECT max(paid_until_ns + ?2 - now_ns() - " MINUTE_NS
				   ", 0) / 1000000000 + 1 FROM rates WHERE account = ?1";
	int64_t each_ns = 60 * NS_PER_S / per_minute;

	if (db_change(store, QUICK, err, take, "ii", account, each_ns) < 0)
		return -1;
	return store->changed ? 0 : db_count(store, err, wait, "ii", account, each_ns);
}
