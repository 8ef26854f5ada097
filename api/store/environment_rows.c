#include "api/store/environment_rows.h"

#include "api/store/seal.h"
#include "lib/base/cleanup.h"

#define COLUMNS "id, account, name, version, third_party, content, created_ns, updated_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM environments WHERE account = ?1 AND "

void environment_row_free(struct environment_row *row)
{
	json_decref(row->content);
	row->content = NULL;
}

int environment_rows_put(sqlite3 *db, const struct environment_row *row, struct error *err)
{
	autofree char *content = seal_json(row->content);

	return db_commit(db_query(db, err,
				  "INSERT INTO environments (" COLUMNS
				  ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) "
				  "ON CONFLICT (id) DO UPDATE SET version = ?4, content = ?6, "
				  "updated_ns = ?8",
				  "titiitii", row->id, row->account, row->name, row->version,
				  (int64_t)row->is_for_third_parties, content, row->created_ns,
				  row->updated_ns),
			 true, err);
}

void environment_rows_read(sqlite3_stmt *statement, struct environment_row *row)
{
	*row = (struct environment_row){ .account = sqlite3_column_int64(statement, 2),
					 .version = sqlite3_column_int64(statement, 4),
					 .is_for_third_parties = sqlite3_column_int(statement, 5),
					 .content = unseal_json(db_text(statement, 6)),
					 .created_ns = sqlite3_column_int64(statement, 7),
					 .updated_ns = sqlite3_column_int64(statement, 8) };
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
}

int environment_rows_find(sqlite3 *db, int64_t account, const char *id_or_name,
			  struct environment_row *row, struct error *err)
{
	autofinalize sqlite3_stmt *query =
		db_query(db, err, SELECT "?2 IN (id, name)", "it", account, id_or_name);
	int found = db_step(query, err);

	if (found <= 0)
		return found;
	environment_rows_read(query, row);
	return row->content ? 1 : error_set(err, 0, "the environment %s is damaged", row->name);
}

sqlite3_stmt *environment_rows_after(sqlite3 *db, int64_t account, int64_t cursor, const char *ids,
				     struct error *err)
{
	return db_query(db, err,
			SELECT "serial > ?2 AND (?3 IS NULL OR instr(?3, id)) ORDER BY serial",
			"iit", account, cursor, ids);
}
