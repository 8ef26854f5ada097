/* What is stored of each snapshot. A row is added only once its folder is complete. */
#pragma once

#include "api/store/sandbox_rows.h"

struct snapshot_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[SANDBOX_NAME_MAX + 1]; /* empty for an automatic one */
	char sandbox_id[MACHINE_ID_SIZE];
	struct sandbox_spec spec;
	bool has_memory;
	uint64_t created_ns;
};

void snapshot_row_free(struct snapshot_row *row);

#define autosnapshot __attribute__((cleanup(snapshot_row_free)))

/* A name that is taken is EEXIST. */
int snapshot_rows_insert(sqlite3 *db, const struct snapshot_row *row, struct error *err);
int snapshot_rows_set_spec(sqlite3 *db, const char *id, const struct sandbox_spec *spec,
			   struct error *err);
int snapshot_rows_delete(sqlite3 *db, const char *id, struct error *err);
/* As db_step. */
int snapshot_rows_find(sqlite3 *db, int64_t account, const char *id_or_name,
		       struct snapshot_row *row, struct error *err);
/* Whichever account it belongs to. Likewise. */
int snapshot_rows_get(sqlite3 *db, const char *id, struct snapshot_row *row, struct error *err);
/* Has the janitor delete all that the account has now. */
int snapshot_rows_discard_all(sqlite3 *db, int64_t account, struct error *err);
/* One of a sandbox's automatic snapshots that is not among its newest few. As db_step. */
int snapshot_rows_find_surplus(sqlite3 *db, const char *sandbox_id, uint64_t kept,
			       struct snapshot_row *row, struct error *err);
/* Its first column is the cursor. sandbox_id may be NULL. */
sqlite3_stmt *snapshot_rows_after(sqlite3 *db, int64_t account, int64_t cursor,
				  const char *sandbox_id, struct reach reach, struct error *err);
void snapshot_rows_read(sqlite3_stmt *statement, struct snapshot_row *row);
