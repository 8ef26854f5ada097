#include "api/store/db.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/model/paths.h"
#include "api/store/pool.h"
#include "api/store/schema.h"
#include "api/store/seal.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

#define RESERVE_SIZE (8 * MIB)
#define RESERVE_PIECE (128 * KIB)
#define RESERVE_FOR_DELETIONS (6 * MIB)
#define BUSY_MS 5000

static int failure(sqlite3 *db, struct error *err)
{
	error_set(err, 0, "database: %s", sqlite3_errmsg(db));
	if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_UNIQUE)
		err->code = EEXIST;
	if (sqlite3_errcode(db) == SQLITE_FULL || sqlite3_system_errno(db) == ENOSPC)
		err->code = err->code ?: ENOSPC;
	return -1;
}

int db_execute(sqlite3 *db, const char *sql, struct error *err)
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

int db_has_id(sqlite3 *db, const char *table, const char *id, struct error *err)
{
	autofree char *sql = xasprintf("SELECT 1 FROM %s WHERE id = ?", table);
	autofinalize sqlite3_stmt *query = db_query(db, err, sql, "t", id);

	return db_step(query, err);
}

int64_t db_number(sqlite3_stmt *statement, struct error *err)
{
	int found = db_step(statement, err);
	int64_t number = found > 0 ? sqlite3_column_int64(statement, 0) : found;

	sqlite3_finalize(statement);
	return number;
}

json_t *db_texts(sqlite3_stmt *statement, struct error *err)
{
	json_t *texts = json_array();
	int found;

	while ((found = db_step(statement, err)) > 0)
		json_array_append_new(texts, json_string(db_text(statement, 0)));
	sqlite3_finalize(statement);
	if (found == 0)
		return texts;
	json_decref(texts);
	return NULL;
}

void db_reserve_space(void)
{
	autoclose int fd = open(PATH_DB_RESERVE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd >= 0 && lseek(fd, 0, SEEK_END) < (off_t)RESERVE_SIZE)
		fallocate(fd, 0, 0, RESERVE_SIZE);
}

/* A piece at a time, because a guest that waits for space takes whatever is left over. */
static bool draw_on_reserve(off_t kept)
{
	struct stat reserve;

	return stat(PATH_DB_RESERVE, &reserve) == 0 && reserve.st_size > kept &&
	       truncate(PATH_DB_RESERVE, MAX(reserve.st_size - (off_t)RESERVE_PIECE, kept)) == 0;
}

static void set_durable(sqlite3 *db, bool durable)
{
	struct error ignored;

	db_execute(db, durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL",
		   &ignored);
}

static int commit(sqlite3_stmt *statement, bool durable, off_t reserve_kept, struct error *err)
{
	if (!statement)
		return -1;

	sqlite3 *db = sqlite3_db_handle(statement);
	bool stands_alone = sqlite3_get_autocommit(db);

	if (durable && stands_alone)
		set_durable(db, true);

	int result = db_step(statement, err);

	while (result < 0 && err->code == ENOSPC && stands_alone && draw_on_reserve(reserve_kept))
		result = db_step(statement, err);
	sqlite3_finalize(statement);
	if (durable && stands_alone)
		set_durable(db, false);
	return result;
}

int db_commit(sqlite3_stmt *statement, bool durable, struct error *err)
{
	return commit(statement, durable, RESERVE_FOR_DELETIONS, err);
}

int db_commit_deletion(sqlite3_stmt *statement, bool durable, struct error *err)
{
	return commit(statement, durable, 0, err);
}

int db_atomically(sqlite3 *db, bool durable, int (*change)(void *context, struct error *err),
		  void *context, struct error *err)
{
	struct error ignored;

	if (durable)
		set_durable(db, true);

	int result = db_execute(db, "BEGIN", err) ?: change(context, err) ?: db_execute(db, "COMMIT", err);

	if (result < 0)
		db_execute(db, "ROLLBACK", &ignored);
	if (durable)
		set_durable(db, false);
	return result;
}

int db_atomically_deleting(sqlite3 *db, int (*change)(void *context, struct error *err),
			   void *context, struct error *err)
{
	int result;

	do
		result = db_atomically(db, true, change, context, err);
	while (result < 0 && err->code == ENOSPC && draw_on_reserve(0));
	return result;
}

static int schema_version(sqlite3 *db, struct error *err)
{
	autofinalize sqlite3_stmt *query = db_query(db, err, "PRAGMA user_version", "");

	return db_step(query, err) < 0 ? -1 : sqlite3_column_int(query, 0);
}

static int migrate(sqlite3 *db, struct error *err)
{
	int version = schema_version(db, err), newest = 0;

	while (schema_migrations[newest])
		newest++;
	if (version < 0)
		return -1;
	if (version > newest)
		return error_set(err, 0,
				 "the database has version %d, and this sbxd knows only up to %d; "
				 "run the newer sbxd that wrote it",
				 version, newest);
	for (; version < newest; version++) {
		autofree char *sql = xasprintf("BEGIN; %s PRAGMA user_version = %d; COMMIT",
					       schema_migrations[version], version + 1);

		if (db_execute(db, sql, err) < 0)
			return error_prefix(err, "upgrade to version %d", version + 1);
	}
	return 0;
}

/* The daemon may not be allowed through the folders above its own, so paths stay relative. */
static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *result)
{
	return snprintf(result, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

static void sql_now(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	sqlite3_result_int64(call, clock_wall_ns());
}

static void sql_pool_size(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	sqlite3_result_int64(call, pool_size_mib());
}

static void sql_seal(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	const void *bytes = sqlite3_value_blob(*arguments) ?: "";

	sqlite3_result_text(call, seal_bytes(bytes, sqlite3_value_bytes(*arguments)), -1, free);
}

static int check_seal(sqlite3 *db, struct error *err)
{
	autofinalize sqlite3_stmt *query =
		db_query(db, err, "SELECT value FROM node WHERE name = 'seal_check'", "");
	autobuffer struct buffer empty = { 0 };

	if (db_step(query, err) < 0)
		return -1;
	if (unseal_bytes(db_text(query, 0), &empty))
		return 0;
	return error_set(err, 0,
			 PATH_SEAL_KEY " in the data folder is not the one that the database was "
				       "written with; restore that one");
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
	sqlite3_busy_timeout(*db, BUSY_MS);
	if (db_execute(
		    *db,
		    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
		    "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = "
		    "ON",
		    err) < 0)
		return -1;
	sqlite3_create_function(*db, "now_ns", 0, SQLITE_UTF8, NULL, sql_now, NULL, NULL);
	sqlite3_create_function(*db, "pool_mib", 0, SQLITE_UTF8, NULL, sql_pool_size, NULL, NULL);
	sqlite3_create_function(*db, "seal", 1, SQLITE_UTF8, NULL, sql_seal, NULL, NULL);
	db_reserve_space();
	return migrate(*db, err) ?: check_seal(*db, err);
}

int db_empty_log(sqlite3 *db)
{
	sqlite3_busy_timeout(db, 0);

	int result = sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);

	sqlite3_busy_timeout(db, BUSY_MS);
	return result == SQLITE_OK ? 0 : -1;
}

void db_close(sqlite3 *db)
{
	sqlite3_close(db);
}
