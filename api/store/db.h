/* The SQLite database. Values only ever reach it as bound parameters. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "lib/error.h"

/* Brings it up to the newest schema, and refuses one that is newer than this program. */
int db_open(sqlite3 **db, struct error *err);
void db_close(sqlite3 *db);

static inline void db_finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

#define autofinalize __attribute__((cleanup(db_finalize)))

/* types has a letter for each argument: 'i' int64_t, 't' text or NULL, 'b' bytes and a size_t. */
sqlite3_stmt *db_query(sqlite3 *db, struct error *err, const char *sql, const char *types, ...);
/* 1 for a row, 0 at the end, or -1. A NULL statement is a failure that is in err already. */
int db_step(sqlite3_stmt *statement, struct error *err);

/*
 * Runs a statement and frees it. Any commit survives a crash of the daemon; a durable one also
 * survives a power cut, at the price of a sync. A broken uniqueness rule is EEXIST.
 */
int db_commit(sqlite3_stmt *statement, bool durable, struct error *err);
