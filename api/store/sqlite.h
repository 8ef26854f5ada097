/* The database of a machine that stands alone. */
#pragma once

#include <sqlite3.h>

#include "api/store/engine.h"

extern const struct engine sqlite_engine;

int sqlite_connect(sqlite3 **db, struct error *err);
int sqlite_execute(sqlite3 *db, const char *sql, struct error *err);
/* Before the connection is closed. */
void sqlite_drop_statements(void);
