/* All that waits for the disk: syncing the write-ahead log, and moving it into the database. */
#pragma once

#include <sqlite3.h>

#include "lib/base/error.h"

struct db_log;

struct db_log *db_log_open(sqlite3 *db, struct error *err);
void db_log_close(struct db_log *log);
/* After a durable change, which may be part of a transaction. */
void db_log_owe_sync(struct db_log *log);

/* After a transaction, or a change outside of one. */
void db_log_note_commit(struct db_log *log);
