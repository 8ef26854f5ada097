#include "api/store/cluster_rows.h"

#include <inttypes.h>

#include "api/model/objects/rows.h"
#include "api/model/paths.h"
#include "api/store/db.h"
#include "api/store/postgres.h"
#include "api/store/schema.h"
#include "api/store/sqlite.h"
#include "lib/base/embed.h"

#define ONE_AT_A_TIME "SELECT pg_advisory_xact_lock(1, hashtext(current_schema))"

EMBED_FILE(version_1, "api/store/cluster_1.sql")

/* A later one only adds to what the daemons of the version before use, or sets version_needed. */
static const char *const migrations[CLUSTER_VERSION] = { version_1 };

/* Each comes after those that it refers to. */
static const char *const tables[] = { "accounts",
				      "keys",
				      "revoked_keys",
				      "sandboxes",
				      "snapshots",
				      "shares",
				      "images",
				      "volumes",
				      "hosted_ports",
				      "environments",
				      "upgrades",
				      "webhooks",
				      "old_webhook_secrets",
				      "deliveries",
				      "audit",
				      "usage",
				      "passes",
				      "access",
				      "notes",
				      "nodes" };

static int run_script(struct store *store, const char *sql, struct error *err)
{
	return pg_session_run_script(&store->postgres->session, sql, err);
}

/* Gives its version, which is 0 if it is empty. Nobody else gets this far meanwhile. */
static int64_t lock_version(struct store *store, struct error *err)
{
	/* The catalogue is read as a table, so that what another has just made shows. */
	static const char is_made[] = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema "
				      "AND tablename = 'cluster'";
	int64_t found =
		db_count(store, err, ONE_AT_A_TIME, "") ?: db_count(store, err, is_made, "");

	return found > 0 ? db_count(store, err, "SELECT version FROM cluster", "") : found;
}

static int migrate(struct store *store, int64_t version, struct error *err)
{
	for (; version < (int64_t)ARRAY_SIZE(migrations); version++)
		if (run_script(store, migrations[version], err) < 0 ||
		    db_change(store, DURABLE, err, "UPDATE cluster SET version = ?", "i",
			      version + 1) < 0)
			return error_prefix(err, "bring the database to version %" PRId64,
					    version + 1);
	return 0;
}

static void read_row(struct query *query, void *into)
{
	struct cluster_row *row = into;

	db_copy_text(row->id, query, 0);
	db_copy_text(row->founder, query, 1);
	db_copy_text(row->key_half, query, 2);
	row->sealed_files = xstrdup(db_text(query, 3));
}

static int get(struct store *store, struct cluster_row *row, struct error *err)
{
	int64_t version = lock_version(store, err);
	int64_t needed = version > 0
				 ? db_count(store, err, "SELECT version_needed FROM cluster", "")
				 : version;

	if (needed <= 0)
		return needed;
	if (needed > (int64_t)ARRAY_SIZE(migrations))
		return error_set(err, 0,
				 "the cluster's database needs a newer sbxd; upgrade this node");
	return migrate(store, version, err)
		       ?: db_first(
				  db_query(
					  store, err,
					  "SELECT id, founder, key_half, sealed_files FROM cluster",
					  ""),
				  read_row, row, err);
}

int cluster_rows_get(struct store *shared, struct cluster_row *row, struct error *err)
{
	return store_atomically(shared, err, get(shared, row, err));
}

static bool is_hash(const char *column)
{
	return strstr(column, "hash") ? !text_equal(column, "request_hash")
				      : text_equal(column, "owner_key");
}

/* A row travels as a JSON object, from which PostgreSQL takes each column in its own type. */
static int copy_table(struct store *shared, struct store *own, const char *table, struct error *err)
{
	static const char list[] = "SELECT name FROM pragma_table_info(?) WHERE name != 'node'";
	autojson json_t *columns = db_texts(db_query(own, err, list, "t", table), err);
	autobuffer struct buffer names = { 0 }, fields = { 0 };
	int found;

	for_each_text(column, columns) {
		buffer_printf(&names, "%s%s", names.len ? ", " : "", column);
		buffer_printf(&fields, "%s'%s', ", fields.len ? ", " : "", column);
		if (is_hash(column))
			buffer_printf(&fields, "'\\x' || nullif(hex(%s), '')", column);
		else
			buffer_printf(&fields, "CAST(%s AS TEXT)", column);
	}

	autofree char *select =
		xasprintf("SELECT json_object(%s) FROM %s", buffer_text(&fields), table);
	autofree char *insert = xasprintf(
		"INSERT INTO %s (%s) SELECT %s FROM json_populate_record(NULL::%s, ?::json)", table,
		buffer_text(&names), buffer_text(&names), table);
	autoquery struct query *rows = columns ? db_query(own, err, select, "") : NULL;

	if (!rows)
		return -1;
	while ((found = db_step(rows, err)) > 0)
		if (db_change(shared, DURABLE, err, insert, "t", db_text(rows, 0)) < 0)
			return error_prefix(err, "move the table %s", table);
	return found;
}

static int found_from(struct store *shared, const struct cluster_row *row, struct store *own,
		      struct error *err)
{
	static const char finish[] =
		"UPDATE nodes SET id = own_node(), seen_ns = now_ns();"
		"INSERT INTO archives (id, parent, account) "
		"SELECT id, '" PATH_SANDBOXES "', account FROM sandboxes WHERE " SQL_AT_REST
		" AND ephemeral = 0 UNION ALL SELECT id, '" PATH_SNAPSHOTS
		"', account FROM snapshots "
		"UNION ALL SELECT id, '" PATH_SNAPSHOTS "', account FROM shares "
		"UNION ALL SELECT id, '" PATH_IMAGES "', account FROM images "
		"UNION ALL SELECT id, '" PATH_VOLUMES "', account FROM volumes;"
		"INSERT INTO ssh_ports SELECT ssh_port, id FROM sandboxes WHERE ssh_port != 0 "
		"ON CONFLICT DO NOTHING;"
		"SELECT setval(pg_get_serial_sequence(table_name::text, column_name::text), 1 + "
		" coalesce((xpath('//max/text()', query_to_xml(format('SELECT max(%I) FROM %I',"
		" column_name, table_name), false, true, '')))[1]::text::bigint, 0), false) "
		"FROM information_schema.columns "
		"WHERE table_schema = current_schema AND is_identity = 'YES'";
	int64_t version = lock_version(shared, err);

	if (version)
		return version < 0 ? -1 : 0;
	if (migrate(shared, 0, err) < 0 ||
	    db_change(shared, DURABLE, err,
		      "INSERT INTO cluster VALUES (?, own_node(), ?, 1, ?, ?)", "titt", row->id,
		      (int64_t)ARRAY_SIZE(migrations), row->key_half, row->sealed_files) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (copy_table(shared, own, tables[i], err) < 0)
			return -1;
	return run_script(shared, finish, err) ?: 1;
}

int cluster_rows_found(struct store *shared, const struct cluster_row *row, struct store *own,
		       struct error *err)
{
	return store_atomically(shared, err, found_from(shared, row, own, err));
}

int cluster_rows_set_files(struct store *shared, const char *sealed_files, struct error *err)
{
	return db_change(shared, DURABLE, err, "UPDATE cluster SET sealed_files = ?", "t",
			 sealed_files);
}

int64_t store_is_in_use(struct store *own, struct error *err)
{
	static const char sql[] =
		"SELECT 1 FROM sandboxes UNION ALL SELECT 1 FROM snapshots UNION ALL "
		"SELECT 1 FROM images UNION ALL SELECT 1 FROM volumes UNION ALL "
		"SELECT 1 FROM environments UNION ALL SELECT 1 FROM webhooks UNION ALL "
		"SELECT 1 FROM accounts WHERE id > 1 UNION ALL SELECT 1 FROM keys WHERE name != ?";

	return db_count(own, err, sql, "t", OWNER_KEY_NAME);
}

static int empty(const char *afterwards, struct error *err)
{
	sqlite3 *db = NULL;
	int result = sqlite_connect(&db, err);

	sqlite3_db_config(db, SQLITE_DBCONFIG_RESET_DATABASE, 1, NULL);
	result = result ?: sqlite_execute(db, afterwards, err);
	sqlite3_close(db);
	return result;
}

int store_empty(struct error *err)
{
	return empty("", err);
}

int store_retire(struct error *err)
{
	return empty("PRAGMA synchronous = FULL; PRAGMA user_version = " STRINGIFY(
			     SCHEMA_MOVED_TO_CLUSTER),
		     err);
}
