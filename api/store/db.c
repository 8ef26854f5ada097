#include "api/store/db.h"

#include <stdarg.h>

#include "api/model/fault.h"
#include "api/model/paths.h"
#include "api/model/seal.h"
#include "api/model/secret.h"
#include "api/store/db_log.h"

/* Of the rows behind one page, whose size is their owner's choice. */
#define PAGE_BYTES_MAX MIB

#define STATEMENTS_KEPT 509

/* Those that are not in use, by a hash of their text. */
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

int db_connect(sqlite3 **db, struct error *err)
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
	return db_execute(
		*db,
		"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
		"PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON",
		err);
}

int db_execute(sqlite3 *db, const char *sql, struct error *err)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : failure(db, err);
}

static sqlite3_stmt **place_of(const char *sql)
{
	unsigned hash = 0;

	while (*sql)
		hash = hash * 31 + *sql++;
	return &kept[hash % STATEMENTS_KEPT];
}

void db_release(sqlite3_stmt *statement)
{
	if (!statement)
		return;

	sqlite3_stmt **place = place_of(sqlite3_sql(statement));

	sqlite3_reset(statement);
	sqlite3_clear_bindings(statement);
	sqlite3_finalize(*place);
	*place = statement;
}

void db_drop_statements(void)
{
	for (size_t i = 0; i < STATEMENTS_KEPT; i++)
		sqlite3_finalize(kept[i]);
	memset(kept, 0, sizeof(kept));
}

sqlite3_stmt *db_query(struct store *store, struct error *err, const char *sql, const char *types,
		       ...)
{
	sqlite3_stmt **place = place_of(sql), *statement = *place;
	va_list args;

	if (statement && text_equal(sqlite3_sql(statement), sql)) {
		*place = NULL;
	} else if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK) {
		failure(store->db, err);
		return NULL;
	}
	va_start(args, types);
	for (int index = 1; *types; index++, types++) {
		if (*types == 'i')
			sqlite3_bind_int64(statement, index, va_arg(args, int64_t));
		else if (*types == 't')
			sqlite3_bind_text(statement, index, va_arg(args, const char *), -1,
					  SQLITE_TRANSIENT);
		else
			sqlite3_bind_blob(statement, index, va_arg(args, const void *),
					  SECRET_HASH_SIZE, SQLITE_TRANSIENT);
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

int db_commit(struct store *store, unsigned change, sqlite3_stmt *statement, struct error *err)
{
	int result;

	store->is_freeing = change & FREEING || (store->depth && store->is_freeing);
	store->access_changes += !!(change & OF_ACCESS);
	do
		result = db_step(statement, err);
	while (result < 0 && statement && store_make_room(store, err));
	db_release(statement);
	if (result >= 0 && change & DURABLE)
		db_log_owe_sync(store->log);
	if (!store->depth)
		db_log_note_commit(store->log);
	return MIN(result, 0);
}

static int take_steps(struct store *store, unsigned change, const char *const *steps,
		      const char *text, int64_t number, struct error *err)
{
	for (; *steps; steps++)
		if (db_change(store, change, err, *steps, "ti", text, number) < 0)
			return -1;
	return 0;
}

int db_change_in_steps(struct store *store, unsigned change, const char *const *steps,
		       const char *text, int64_t number, struct error *err)
{
	return store_atomically(store, err, take_steps(store, change, steps, text, number, err));
}

int64_t db_number(sqlite3_stmt *statement, struct error *err)
{
	int found = db_step(statement, err);
	int64_t number = found > 0 ? sqlite3_column_int64(statement, 0) : found;

	db_release(statement);
	return number;
}

int db_id(sqlite3_stmt *statement, char id[MACHINE_ID_SIZE], struct error *err)
{
	int found = db_step(statement, err);

	snprintf(id, MACHINE_ID_SIZE, "%s", found > 0 ? db_text(statement, 0) : "");
	db_release(statement);
	return found;
}

int db_first(sqlite3_stmt *statement, db_reader *read, void *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found > 0)
		read(statement, row);
	db_release(statement);
	return found;
}

static json_t *read_field(sqlite3_stmt *statement, int column, const char *name)
{
	autobuffer struct buffer unsealed = { 0 };
	int type = sqlite3_column_type(statement, column);

	if (text_after(name, "time:"))
		return json_from_time(sqlite3_column_int64(statement, column));
	if (text_after(name, "flag:"))
		return json_boolean(sqlite3_column_int(statement, column));
	if (text_after(name, "json:"))
		return json_loads(db_text(statement, column), 0, NULL) ?: json_null();
	if (text_after(name, "sealed:")) {
		unseal_bytes(db_text(statement, column), &unsealed);
		return json_from_text(buffer_text(&unsealed));
	}
	if (type == SQLITE_INTEGER)
		return json_integer(sqlite3_column_int64(statement, column));
	if (type == SQLITE_FLOAT)
		return json_real(sqlite3_column_double(statement, column));
	return json_from_text((const char *)sqlite3_column_text(statement, column));
}

static json_t *read_record(sqlite3_stmt *statement, struct page *page)
{
	json_t *record = json_object();

	for (int i = 0; i < sqlite3_column_count(statement); i++) {
		const char *name = sqlite3_column_name(statement, i), *colon = strchr(name, ':');

		if (!text_equal(name, "serial"))
			json_object_set_new(record, colon ? colon + 1 : name,
					    read_field(statement, i, name));
	}
	return record;
}

static json_t *read_text(sqlite3_stmt *statement, struct page *page)
{
	return json_from_text(db_text(statement, 0));
}

static json_t *read_all(sqlite3_stmt *statement, json_t *(*item)(sqlite3_stmt *, struct page *),
			struct error *err)
{
	autojson json_t *items = json_array();
	int found;

	while ((found = db_step(statement, err)) > 0)
		json_array_append_new(items, item(statement, NULL));
	db_release(statement);
	return found < 0 ? NULL : json_incref(items);
}

json_t *db_texts(sqlite3_stmt *statement, struct error *err)
{
	return read_all(statement, read_text, err);
}

json_t *db_records(sqlite3_stmt *statement, struct error *err)
{
	return read_all(statement, read_record, err);
}

json_t *db_record(sqlite3_stmt *statement, struct error *err)
{
	autojson json_t *records = db_records(statement, err);

	return records ? json_incref(json_array_get(records, 0)) ?: json_null() : NULL;
}

int db_list(sqlite3_stmt *statement, json_t *(*item)(sqlite3_stmt *statement, struct page *page),
	    struct page *page, struct error *err)
{
	size_t bytes = 0;
	int found;

	/* One more than asked for shows whether there is another page. */
	while ((found = db_step(statement, err)) > 0 &&
	       json_array_size(page->items) < page->limit && bytes < PAGE_BYTES_MAX) {
		json_array_append_new(page->items, (item ?: read_record)(statement, page));
		page->cursor = sqlite3_column_int64(statement, 0);
		for (int i = 0; i < sqlite3_column_count(statement); i++)
			if (sqlite3_column_type(statement, i) != SQLITE_INTEGER)
				bytes += sqlite3_column_bytes(statement, i);
	}
	db_release(statement);
	page->has_more = found > 0;
	return MIN(found, 0);
}
