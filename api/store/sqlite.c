#include "api/store/sqlite.h"

#include <errno.h>
#include <stdio.h>

#include "api/model/fault.h"
#include "api/model/paths.h"
#include "api/model/secret.h"
#include "api/store/db_log.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define STATEMENTS_KEPT 509

struct own_query {
	struct query query;
	sqlite3_stmt *statement;
};

/* Those that are not in use, by a hash of their text. Parsing costs more than most queries. */
static sqlite3_stmt *kept[STATEMENTS_KEPT];

static int failure(sqlite3 *db, struct error *err)
{
	error_set(err, 0, "database: %s", sqlite3_errmsg(db));
	if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_UNIQUE)
		err->code = FAULT_NAME_TAKEN;
	if (sqlite3_errcode(db) == SQLITE_FULL || sqlite3_system_errno(db) == ENOSPC)
		err->code = err->code ?: ENOSPC;
	return -1;
}

/* The daemon may not be allowed through the folders above its own, so paths stay relative. */
static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *result)
{
	return snprintf(result, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

int sqlite_connect(sqlite3 **db, struct error *err)
{
	static sqlite3_vfs relative;

	if (!relative.zName) {
		relative = *sqlite3_vfs_find("unix");
		relative.zName = "relative";
		relative.xFullPathname = keep_path;
		sqlite3_vfs_register(&relative, false);
	}
	if (sqlite3_open_v2(PATH_DB, db,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
			    relative.zName) != SQLITE_OK)
		return failure(*db, err);
	sqlite3_busy_timeout(*db, 60000);
	return sqlite_execute(
		*db,
		"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
		"PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON",
		err);
}

int sqlite_execute(sqlite3 *db, const char *sql, struct error *err)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : failure(db, err);
}

static int begin(struct store *store, struct error *err)
{
	return sqlite_execute(store->db, "BEGIN IMMEDIATE", err);
}

static int commit(struct store *store, struct error *err)
{
	int result = sqlite_execute(store->db, "COMMIT", err);

	if (result == 0)
		db_log_note_commit(store->log);
	return result;
}

static void roll_back(struct store *store)
{
	sqlite_execute(store->db, "ROLLBACK", &(struct error){ 0 });
	db_log_note_commit(store->log);
}

static sqlite3_stmt **place_of(const char *sql)
{
	unsigned hash = 0;

	while (*sql)
		hash = hash * 31 + *sql++;
	return &kept[hash % STATEMENTS_KEPT];
}

void sqlite_drop_statements(void)
{
	for (size_t i = 0; i < STATEMENTS_KEPT; i++)
		sqlite3_finalize(kept[i]);
	memset(kept, 0, sizeof(kept));
}

static struct query *open_query(struct store *store, const char *sql, const struct value *values,
				unsigned count, struct error *err)
{
	sqlite3_stmt **place = place_of(sql), *statement = *place;

	if (statement && text_equal(sqlite3_sql(statement), sql)) {
		*place = NULL;
	} else if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK) {
		failure(store->db, err);
		return NULL;
	}
	for (int index = 1; index <= (int)count; index++, values++) {
		if (values->type == 'i')
			sqlite3_bind_int64(statement, index, values->number);
		else if (values->type == 't')
			sqlite3_bind_text(statement, index, values->data, -1, SQLITE_TRANSIENT);
		else
			sqlite3_bind_blob(statement, index, values->data, SECRET_HASH_SIZE,
					  SQLITE_TRANSIENT);
	}

	struct own_query *own = xcalloc(1, sizeof(*own));

	*own = (struct own_query){ { .store = store }, statement };
	return &own->query;
}

static sqlite3_stmt *statement_of(struct query *query)
{
	return container_of(query, struct own_query, query)->statement;
}

static int step(struct query *query, struct error *err)
{
	struct store *store = query->store;
	int result = sqlite3_step(statement_of(query));

	if (result != SQLITE_ROW && result != SQLITE_DONE)
		return failure(store->db, err);
	if (result == SQLITE_DONE && query->change & DURABLE) {
		db_log_owe_sync(store->log);
		if (!store->depth)
			db_log_note_commit(store->log);
	}
	return result == SQLITE_ROW;
}

static int64_t changed(struct query *query)
{
	return sqlite3_changes(query->store->db);
}

static void close_query(struct query *query)
{
	sqlite3_stmt *statement = statement_of(query), **place = place_of(sqlite3_sql(statement));

	sqlite3_reset(statement);
	sqlite3_clear_bindings(statement);
	sqlite3_finalize(*place);
	*place = statement;
	free(query);
}

static int columns(struct query *query)
{
	return sqlite3_column_count(statement_of(query));
}

static const char *name(struct query *query, int column)
{
	return sqlite3_column_name(statement_of(query), column);
}

static enum column_kind kind(struct query *query, int column)
{
	switch (sqlite3_column_type(statement_of(query), column)) {
	case SQLITE_NULL:
		return COLUMN_NULL;
	case SQLITE_INTEGER:
		return COLUMN_INTEGER;
	case SQLITE_FLOAT:
		return COLUMN_REAL;
	default:
		return COLUMN_TEXT;
	}
}

static int64_t integer(struct query *query, int column)
{
	return sqlite3_column_int64(statement_of(query), column);
}

static const char *text(struct query *query, int column)
{
	return (const char *)sqlite3_column_text(statement_of(query), column);
}

static size_t bytes(struct query *query, int column)
{
	return sqlite3_column_bytes(statement_of(query), column);
}

const struct engine sqlite_engine = { begin,   commit,	    roll_back, open_query, step,
				      changed, close_query, columns,   name,	   kind,
				      integer, text,	    bytes };
