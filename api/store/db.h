/* SQLite, for the store's own files. Values only ever reach it as bound parameters. */
#pragma once

#include <sqlite3.h>

#include "api/model/helper_protocol.h"
#include "api/model/json_values.h"
#include "api/store/store.h"

struct store {
	sqlite3 *db;
	unsigned depth;	 /* of transactions */
	bool is_freeing; /* the latest one frees space or ends access */
	bool has_webhooks;
	uint64_t storage_mib, access_changes;
	struct db_log *log;
};

enum change {
	QUICK = 0,
	DURABLE = 1 << 0,
	FREEING = 1 << 1,   /* most of the reserve is kept for these */
	OF_ACCESS = 1 << 2, /* it is to a key or an account */
};

/* The SQL has three functions of ours: now_ns(), seal(value) and storage_mib(). */
int db_connect(sqlite3 **db, struct error *err);
int db_execute(sqlite3 *db, const char *sql, struct error *err);

/* Keeps it for the next query with that text, since parsing costs more than most of them. */
void db_release(sqlite3_stmt *statement);
/* Before the connection is closed. */
void db_drop_statements(void);

static inline void db_finalize(sqlite3_stmt **statement)
{
	db_release(*statement);
}

#define autofinalize __attribute__((cleanup(db_finalize)))

/* types has a letter for each argument: 'i' int64_t, 't' text or NULL, 'h' a secret's hash. */
sqlite3_stmt *db_query(struct store *store, struct error *err, const char *sql, const char *types,
		       ...);
/* 1 for a row, 0 at the end, or -1. A NULL statement is a failure that is in err already. */
int db_step(sqlite3_stmt *statement, struct error *err);

/* All that follow free the statement. */
int db_commit(struct store *store, unsigned change, sqlite3_stmt *statement, struct error *err);
#define db_change(store, change, err, ...) \
	db_commit(store, change, db_query(store, err, __VA_ARGS__), err)
/* Each step may use the text as ?1 and the number as ?2. They end with NULL, and make one change.
 */
int db_change_in_steps(struct store *store, unsigned change, const char *const *steps,
		       const char *text, int64_t number, struct error *err);

/* The first column of the first row, 0 without one, or -1. */
int64_t db_number(sqlite3_stmt *statement, struct error *err);
#define db_count(store, err, ...) db_number(db_query(store, err, __VA_ARGS__), err)
/* The same as an id, or "". */
int db_id(sqlite3_stmt *statement, char id[MACHINE_ID_SIZE], struct error *err);
/* The first column of every row, as an array; or NULL. */
json_t *db_texts(sqlite3_stmt *statement, struct error *err);

typedef void db_reader(sqlite3_stmt *statement, void *row);
int db_first(sqlite3_stmt *statement, db_reader *read, void *row, struct error *err);

/*
 * A record is an object with a field for each column, by its name. That may start with "time:"
 * for nanoseconds, "json:", "flag:" or "sealed:". A column named serial is left out.
 */
json_t *db_records(sqlite3_stmt *statement, struct error *err);
json_t *db_record(sqlite3_stmt *statement, struct error *err);
/* The first column is the cursor. With no item it lists records. */
int db_list(sqlite3_stmt *statement, json_t *(*item)(sqlite3_stmt *statement, struct page *page),
	    struct page *page, struct error *err);

/* "" for NULL. */
static inline const char *db_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column) ?: "";
}

#define db_copy_text(array, statement, column) copy_text(array, db_text(statement, column))

#define SQL_ENVIRONMENT_ID "(spec ->> '$.environmentId')"
/* With a struct reach as ?4 to ?7. */
#define SQL_IS_IN_REACH(sandbox_id)                                           \
	"(?4 IS NULL OR instr(?4, " sandbox_id ")) "                          \
	"AND (?5 IS NULL OR coalesce(instr(?5, " SQL_ENVIRONMENT_ID "), 0)) " \
	"AND (?6 IS NULL OR spec ->> '$.toolKey' = ?6) "                      \
	"AND (?7 IS NULL OR spec ->> '$.mark' = ?7)"

/* The rows "s" of a table that an upgrade has yet to reach. */
#define SQL_OUTDATED                                                                 \
	" s ON s.account = u.account WHERE " SQL_ENVIRONMENT_ID " = environment_id " \
	"AND spec ->> '$.environmentVersion' < u.version"
#define SQL_OUTDATED_SANDBOXES "upgrades u CROSS JOIN sandboxes" SQL_OUTDATED
#define SQL_OUTDATED_SNAPSHOTS "upgrades u CROSS JOIN snapshots" SQL_OUTDATED

/*
 * What they count for in a quota. A disk counts at its full size, once more for each automatic
 * snapshot that it may come to have. So does memory, which a stop or a named snapshot writes.
 */
#define SQL_SANDBOX_DISK_MIB                                   \
	"(spec ->> '$.memoryMib') + (spec ->> '$.diskMib') * " \
	"(1 + iif(spec ->> '$.autoSnapshotMs', spec ->> '$.autoSnapshotsKept', 0))"
#define SQL_SNAPSHOT_DISK_MIB "(spec ->> '$.diskMib') + has_memory * (spec ->> '$.memoryMib')"
