#include "api/store/snapshot_rows.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define COLUMNS "id, account, name, sandbox_id, spec, has_memory, created_ns, secrets"
#define SELECT "SELECT serial, " COLUMNS " FROM snapshots "

void snapshot_row_free(struct snapshot_row *row)
{
	spec_free(&row->spec);
}

int snapshot_rows_insert(sqlite3 *db, const struct snapshot_row *row, struct error *err)
{
	autofree char *spec = spec_serialize(&row->spec);
	autofree char *secrets = spec_serialize_secrets(&row->spec);

	return db_commit(
		db_query(db, err,
			 "INSERT INTO snapshots (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			 "titttiit", row->id, row->account, text_or_null(row->name),
			 row->sandbox_id, spec, (int64_t)row->has_memory, row->created_ns, secrets),
		true, err);
}

int snapshot_rows_set_spec(sqlite3 *db, const char *id, const struct sandbox_spec *spec,
			   struct error *err)
{
	autofree char *text = spec_serialize(spec), *secrets = spec_serialize_secrets(spec);

	return db_commit(db_query(db, err,
				  "UPDATE snapshots SET spec = ?, secrets = ? WHERE id = ?", "ttt",
				  text, secrets, id),
			 true, err);
}

int snapshot_rows_delete(sqlite3 *db, const char *id, struct error *err)
{
	return db_commit_deletion(db_query(db, err, "DELETE FROM snapshots WHERE id = ?", "t", id),
				  true, err);
}

void snapshot_rows_read(sqlite3_stmt *statement, struct snapshot_row *row)
{
	*row = (struct snapshot_row){ .account = sqlite3_column_int64(statement, 2),
				      .has_memory = sqlite3_column_int(statement, 6),
				      .created_ns = sqlite3_column_int64(statement, 7) };
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
	db_copy_text(row->sandbox_id, statement, 4);
	spec_parse(&row->spec, db_text(statement, 5));
	spec_parse_secrets(&row->spec, db_text(statement, 8));
}

/* Frees the statement. */
static int read_first(sqlite3_stmt *statement, struct snapshot_row *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found > 0)
		snapshot_rows_read(statement, row);
	sqlite3_finalize(statement);
	return found;
}

int snapshot_rows_find(sqlite3 *db, int64_t account, const char *id_or_name,
		       struct snapshot_row *row, struct error *err)
{
	const char *sql = is_machine_id(id_or_name) ? SELECT "WHERE account = ? AND id = ?"
						    : SELECT "WHERE account = ? AND name = ?";

	return read_first(db_query(db, err, sql, "it", account, id_or_name), row, err);
}

int snapshot_rows_get(sqlite3 *db, const char *id, struct snapshot_row *row, struct error *err)
{
	return read_first(db_query(db, err, SELECT "WHERE id = ?", "t", id), row, err);
}

int snapshot_rows_discard_all(sqlite3 *db, int64_t account, struct error *err)
{
	return db_commit(db_query(db, err,
				  "UPDATE snapshots SET is_discarded = 1 WHERE account = ?", "i",
				  account),
			 true, err);
}

int snapshot_rows_find_surplus(sqlite3 *db, const char *sandbox_id, uint64_t kept,
			       struct snapshot_row *row, struct error *err)
{
	return read_first(db_query(db, err,
				   SELECT "WHERE sandbox_id = ? AND name IS NULL "
					  "ORDER BY serial DESC LIMIT 1 OFFSET ?",
				   "ti", sandbox_id, kept),
			  row, err);
}

sqlite3_stmt *snapshot_rows_after(sqlite3 *db, int64_t account, int64_t cursor,
				  const char *sandbox_id, struct reach reach, struct error *err)
{
	return db_query(db, err,
			SELECT "WHERE account = ?1 AND serial > ?2 AND "
			       "(?3 IS NULL OR sandbox_id = ?3) AND " SQL_IS_IN_REACH(
				       "sandbox_id", "?4", "?5", "?6") " ORDER BY serial",
			"iitttt", account, cursor, sandbox_id, reach.sandboxes, reach.environments,
			reach.tool_key);
}
