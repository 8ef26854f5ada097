/*
 * The SQLite database. Values only ever reach it as bound parameters. Its SQL has three functions
 * of ours: now_ns(), seal(value) and pool_mib().
 */
#pragma once

#include <jansson.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>

#include "lib/base/error.h"

/* Brings it up to the newest schema, and refuses one that is newer than this program. */
int db_open(sqlite3 **db, struct error *err);
void db_close(sqlite3 *db);
/* The write-ahead log has earlier versions of pages. Those that are freed are zeroed anyway. */
int db_empty_log(sqlite3 *db);

static inline void db_finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

#define autofinalize __attribute__((cleanup(db_finalize)))

/* types has a letter for each argument: 'i' int64_t, 't' text or NULL, 'b' bytes and a size_t. */
sqlite3_stmt *db_query(sqlite3 *db, struct error *err, const char *sql, const char *types, ...);
/* 1 for a row, 0 at the end, or -1. A NULL statement is a failure that is in err already. */
int db_step(sqlite3_stmt *statement, struct error *err);

/* These two free the statement. The first column of the first row, 0 without one, or -1. */
int64_t db_number(sqlite3_stmt *statement, struct error *err);
/* The first column of every row, as an array; or NULL. */
json_t *db_texts(sqlite3_stmt *statement, struct error *err);
/* For SQL with no values. */
int db_execute(sqlite3 *db, const char *sql, struct error *err);

/*
 * Runs a statement and frees it. Any commit survives a crash of the daemon; a durable one also
 * survives a power cut, at the price of a sync. A broken uniqueness rule is EEXIST.
 */
int db_commit(sqlite3_stmt *statement, bool durable, struct error *err);
/* The same, for one that frees space or revokes a key. Most of the reserve is kept for these. */
int db_commit_deletion(sqlite3_stmt *statement, bool durable, struct error *err);
/* Makes all of change's commits one, or none if it fails. */
int db_atomically(sqlite3 *db, bool durable, int (*change)(void *context, struct error *err),
		  void *context, struct error *err);
/* The same, durably, for a change that db_commit_deletion would be for. */
int db_atomically_deleting(sqlite3 *db, int (*change)(void *context, struct error *err),
			   void *context, struct error *err);
/* As db_step. The table is one of ours, never a client's text. */
int db_has_id(sqlite3 *db, const char *table, const char *id, struct error *err);
/* Sets space aside, which is drawn on when the disk is full, so that deleting still works. */
void db_reserve_space(void);

/* "" for NULL. */
static inline const char *db_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column) ?: "";
}

#define db_copy_text(array, statement, column) \
	snprintf(array, sizeof(array), "%s", db_text(statement, column))
