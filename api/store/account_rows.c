#include "api/store/account_rows.h"

#include "api/store/db.h"

#define SELECT                                                                            \
	"SELECT id, public_id, name, state, created_ns, closed_ns, is_operator, quotas, " \
	"zero_retention, snapshots_off, monitoring_off, default_environment, "            \
	"delete_stopped_ms FROM accounts WHERE "
#define CHANGE (DURABLE | OF_ACCESS)

static int insert(struct store *store, struct account_row *row, struct error *err)
{
	if (db_change(store, CHANGE, err,
		      "INSERT INTO accounts (public_id, name, created_ns) VALUES (?, ?, ?) "
		      "RETURNING id",
		      "tti", row->id, row->name, row->created_ns) < 0)
		return -1;
	row->serial = store->returned;
	return account_rows_update(store, row, err);
}

int account_rows_insert(struct store *store, struct account_row *row, struct error *err)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	row->created_ns = clock_wall_ns();
	return store_atomically(store, err, insert(store, row, err));
}

int account_rows_update(struct store *store, const struct account_row *row, struct error *err)
{
	autojson json_t *quotas = account_quotas_to_json(row->quotas);
	autofree char *text = json_dumps(quotas, JSON_COMPACT);

	return db_change(store, CHANGE | FREEING, err,
			 "UPDATE accounts SET is_operator = ?, quotas = ?, zero_retention = ?, "
			 "snapshots_off = ?, monitoring_off = ?, default_environment = ?, "
			 "delete_stopped_ms = ? WHERE id = ?",
			 "itiiitii", (int64_t)row->is_operator, text, (int64_t)row->zero_retention,
			 (int64_t)row->snapshots_off, (int64_t)row->monitoring_off,
			 text_or_null(row->default_environment), row->delete_stopped_ms,
			 row->serial);
}

static void read_row(struct query *query, void *into)
{
	autojson json_t *quotas = json_loads(db_text(query, 7), 0, NULL);
	struct account_row *row = into;

	*row = (struct account_row){
		.serial = db_integer(query, 0),
		.state = ACCOUNT_CLOSED,
		.created_ns = db_integer(query, 4),
		.closed_ns = db_integer(query, 5),
		.is_operator = db_integer(query, 6),
		.zero_retention = db_integer(query, 8),
		.snapshots_off = db_integer(query, 9),
		.monitoring_off = db_integer(query, 10),
		.delete_stopped_ms = db_integer(query, 12),
	};
	db_copy_text(row->id, query, 1);
	db_copy_text(row->name, query, 2);
	db_copy_text(row->default_environment, query, 11);
	for (unsigned i = 0; i <= ACCOUNT_ERASED; i++)
		if (text_equal(account_state_name(i), db_text(query, 3)))
			row->state = i;
	for (unsigned i = 0; i < QUOTA_KINDS; i++)
		row->quotas[i] = number_field(quotas, quota_names[i]);
}

int account_rows_get(struct store *store, int64_t serial, struct account_row *row,
		     struct error *err)
{
	return db_first(db_query(store, err, SELECT "id = ?", "i", serial), read_row, row, err);
}

int account_rows_find(struct store *store, const char *id_or_name, struct account_row *row,
		      struct error *err)
{
	return db_first(db_query(store, err, SELECT "?1 IN (public_id, name)", "t", id_or_name),
			read_row, row, err);
}

int account_rows_by_code(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			 struct account_row *row, struct error *err)
{
	return db_first(db_query(store, err, SELECT "recovery_hash = ?", "h", hash), read_row, row,
			err);
}

static json_t *item(struct query *query, struct page *page)
{
	struct account_row row;

	read_row(query, &row);
	return page->to_json(page->context, &row);
}

int account_rows_list(struct store *store, struct page *page, struct error *err)
{
	return db_list(db_query(store, err, SELECT "id > ? ORDER BY id", "i", page->cursor), item,
		       page, err);
}

int64_t account_rows_first_operator(struct store *store, int64_t but, struct error *err)
{
	return db_count(store, err,
			"SELECT min(id) FROM accounts WHERE is_operator != 0 AND state = 'open' "
			"AND id != ?",
			"i", but);
}

static int remove_ways_in(struct store *store, int64_t serial, struct error *err)
{
	static const char *const steps[] = {
		"UPDATE access SET is_withdrawn = 1, pass_id = NULL "
		"WHERE kind = 3 AND key_id IN (SELECT id FROM keys WHERE account = ?2)",
		"INSERT INTO revoked_keys SELECT hash, id, account, name "
		"FROM keys WHERE account = ?2 ON CONFLICT DO NOTHING",
		"DELETE FROM keys WHERE account = ?2",
		"DELETE FROM hosted_ports "
		"WHERE sandbox_id IN (SELECT id FROM sandboxes WHERE account = ?2)",
		"UPDATE shares SET hash = randomblob(32), snapshot_id = id WHERE account = ?2",
		NULL,
	};

	return db_change_in_steps(store, CHANGE | FREEING, steps, NULL, serial, err);
}

int account_rows_close(struct store *store, int64_t serial, uint64_t now_ns,
		       const uint8_t code_hash[SECRET_HASH_SIZE], struct error *err)
{
	static const char sql[] = "UPDATE accounts SET state = 'closed', closed_ns = ?, "
				  "recovery_hash = ? WHERE id = ?";

	return store_atomically(
		store, err,
		remove_ways_in(store, serial, err)
			?: db_change(store, CHANGE, err, sql, "ihi", now_ns, code_hash, serial));
}

int account_rows_erase(struct store *store, int64_t serial, struct error *err)
{
	static const char *const steps[] = {
		"UPDATE accounts SET state = 'erased', name = 'erased ' || id, is_operator = 0, "
		"recovery_hash = NULL, default_environment = NULL WHERE id = ?2",
		"DELETE FROM environments WHERE account = ?2",
		"DELETE FROM notes WHERE account = ?2",
		"DELETE FROM upgrades WHERE account = ?2",
		"DELETE FROM webhooks WHERE account = ?2",
		"DELETE FROM revoked_keys WHERE account = ?2",
		"UPDATE audit SET peer = NULL, key_name = NULL, subject_name = NULL "
		"WHERE account = ?2",
		NULL,
	};

	return store_atomically(
		store, err,
		remove_ways_in(store, serial, err)
			?: db_change_in_steps(store, CHANGE, steps, NULL, serial, err));
}

int account_rows_reopen(struct store *store, int64_t serial, struct error *err)
{
	static const char *const steps[] = {
		"UPDATE accounts SET state = 'open', closed_ns = 0, recovery_hash = NULL "
		"WHERE id = ?2",
		"DELETE FROM access "
		"WHERE kind = 7 AND subject = (SELECT public_id FROM accounts WHERE id = ?2)",
		NULL,
	};

	return db_change_in_steps(store, CHANGE, steps, NULL, serial, err);
}

int account_rows_read_use(struct store *store, int64_t serial, uint64_t used[QUOTA_KINDS],
			  struct error *err)
{
	static const char sql[] =
		"SELECT sum(sandboxes), sum(cpus), sum(memory_mib), "
		"coalesce(sum(quota_mib), 0) + "
		"(SELECT coalesce(sum(size_mib), 0) FROM volumes WHERE account = ?1) + "
		"(SELECT coalesce(sum(" SQL_SNAPSHOT_DISK_MIB "), 0) "
		" FROM snapshots WHERE account = ?1 AND name IS NOT NULL) + "
		"(SELECT coalesce(sum(disk_mib), 0) FROM shares WHERE account = ?1) + "
		"(SELECT coalesce(sum(disk_bytes), 0) / 1048576 FROM images WHERE account = ?1) "
		"FROM holdings WHERE account = ?1";
	autoquery struct query *query = db_query(store, err, sql, "i", serial);

	if (db_step(query, err) < 0)
		return -1;
	for (int i = 0; i <= QUOTA_DISK_MIB; i++)
		used[i] = db_integer(query, i);
	return 0;
}

json_t *account_rows_count_kept(struct store *store, int64_t serial, struct error *err)
{
	static const char sql[] =
		"SELECT * FROM (SELECT "
		" count(*) FILTER (WHERE " SQL_AT_REST ") AS `archivedSandboxes`,"
		" count(*) FILTER (WHERE NOT " SQL_AT_REST ") AS `liveSandboxes`,"
		" count(*) FILTER (WHERE has_monitoring != 0) AS `monitoredSandboxes`"
		" FROM sandboxes WHERE account = ?1 AND state != 'deleting') a, "
		"(SELECT count(name) AS `namedSnapshots`,"
		" count(*) - count(name) AS `automaticSnapshots`"
		" FROM snapshots WHERE account = ?1 AND is_discarded = 0) b";

	return db_record(db_query(store, err, sql, "i", serial), err);
}
