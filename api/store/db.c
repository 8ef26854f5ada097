#include "api/store/db.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "api/store/paths.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"

/* The index of each is the version that it starts from. Only ever append. */
static const char *const migrations[] = {
	"CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE) STRICT;"
	"INSERT INTO accounts VALUES (1, 'operator');"
	"CREATE TABLE keys ("
	"  account INTEGER NOT NULL REFERENCES accounts,"
	"  name TEXT NOT NULL,"
	"  hash BLOB NOT NULL UNIQUE,"
	"  PRIMARY KEY (account, name)) STRICT;"
	"CREATE TABLE sandboxes ("
	"  serial INTEGER PRIMARY KEY AUTOINCREMENT,"
	"  id TEXT NOT NULL UNIQUE,"
	"  account INTEGER NOT NULL REFERENCES accounts,"
	"  name TEXT,"
	"  image TEXT NOT NULL,"
	"  cpus INTEGER NOT NULL,"
	"  memory_mib INTEGER NOT NULL,"
	"  env TEXT NOT NULL,"
	"  machine_id TEXT NOT NULL,"
	"  cold INTEGER NOT NULL,"
	"  ephemeral INTEGER NOT NULL,"
	"  options TEXT NOT NULL,"
	"  walls INTEGER NOT NULL,"
	"  state TEXT NOT NULL,"
	"  state_reason TEXT,"
	"  created_ns INTEGER NOT NULL,"
	"  UNIQUE (account, name)) STRICT;"
	"CREATE INDEX sandboxes_by_account ON sandboxes (account, serial);",
};

static int failure(sqlite3 *db, struct error *err)
{
	error_set(err, 0, "database: %s", sqlite3_errmsg(db));
	if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_UNIQUE)
		err->code = EEXIST;
	return -1;
}

static int execute(sqlite3 *db, const char *sql, struct error *err)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : failure(db, err);
}

sqlite3_stmt *db_query(sqlite3 *db, struct error *err, const char *sql, const char *types, ...)
{
	sqlite3_stmt *statement;
	va_list args;

	if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK) {
		failure(db, err);
		return NULL;
	}
	va_start(args, types);
	for (int index = 1; *types; index++, types++) {
		if (*types == 'i') {
			sqlite3_bind_int64(statement, index, va_arg(args, int64_t));
		} else if (*types == 't') {
			sqlite3_bind_text(statement, index, va_arg(args, const char *), -1,
					  SQLITE_TRANSIENT);
		} else {
			const void *bytes = va_arg(args, const void *);

			sqlite3_bind_blob(statement, index, bytes, va_arg(args, size_t),
					  SQLITE_TRANSIENT);
		}
	}
	va_end(args);
	return statement;
}

int db_step(sqlite3_stmt *statement, struct error *err)
{
	if (!statement)
		return -1;

	int result = sqlite3_step(statement);

	if (result == SQLITE_ROW || result == SQLITE_DONE)
		return result == SQLITE_ROW;
	return failure(sqlite3_db_handle(statement), err);
}

int db_commit(sqlite3_stmt *statement, bool durable, struct error *err)
{
	sqlite3 *db = sqlite3_db_handle(statement);
	struct error ignored;

	durable = durable && statement;

	int result = durable ? execute(db, "PRAGMA synchronous = FULL", err) : 0;

	if (result == 0)
		result = db_step(statement, err);
	sqlite3_finalize(statement);
	if (durable)
		execute(db, "PRAGMA synchronous = NORMAL", &ignored);
	return result;
}

static int schema_version(sqlite3 *db, struct error *err)
{
	autofinalize sqlite3_stmt *query = db_query(db, err, "PRAGMA user_version", "");

	return db_step(query, err) < 0 ? -1 : sqlite3_column_int(query, 0);
}

static int migrate(sqlite3 *db, struct error *err)
{
	int version = schema_version(db, err), newest = ARRAY_SIZE(migrations);

	if (version < 0)
		return -1;
	if (version > newest)
		return error_set(err, 0,
				 "the database has version %d, and this sbxd knows only up to %d; "
				 "run the newer sbxd that wrote it",
				 version, newest);
	for (; version < newest; version++) {
		autofree char *sql = xasprintf("BEGIN; %s PRAGMA user_version = %d; COMMIT",
					       migrations[version], version + 1);

		if (execute(db, sql, err) < 0)
			return error_prefix(err, "upgrade to version %d", version + 1);
	}
	return 0;
}

/* The daemon may not be allowed through the folders above its own, so paths stay relative. */
static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *result)
{
	return snprintf(result, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

int db_open(sqlite3 **db, struct error *err)
{
	static sqlite3_vfs relative;

	relative = *sqlite3_vfs_find("unix");
	relative.zName = "relative";
	relative.xFullPathname = keep_path;
	sqlite3_vfs_register(&relative, false);
	if (sqlite3_open_v2(PATH_DB, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
			    relative.zName) != SQLITE_OK)
		return failure(*db, err);
	sqlite3_busy_timeout(*db, 5000);
	if (execute(*db,
		    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
		    "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = "
		    "ON",
		    err) < 0)
		return -1;
	return migrate(*db, err);
}

void db_close(sqlite3 *db)
{
	sqlite3_close(db);
}
