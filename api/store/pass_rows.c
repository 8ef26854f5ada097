#include "api/store/pass_rows.h"

#include "lib/base/random.h"
#include "lib/base/text.h"

#define COLUMNS "id, kind, key_id, sandbox_id, peer, created_ns, expires_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM passes WHERE "

int pass_rows_insert(sqlite3 *db, struct pass_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		     struct error *err)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	if (db_commit(db_query(db, err, "DELETE FROM passes WHERE expires_ns <= ?", "i",
			       row->created_ns),
		      false, err) < 0)
		return -1;
	return db_commit(db_query(db, err,
				  "INSERT INTO passes (" COLUMNS
				  ", hash) VALUES (?, ?, ?, ?, NULL, ?, ?, ?)",
				  "tittiib", row->id, (int64_t)row->kind, row->key_id,
				  text_or_null(row->sandbox_id), row->created_ns, row->expires_ns,
				  hash, (size_t)SECRET_HASH_SIZE),
			 true, err);
}

int pass_rows_update(sqlite3 *db, const struct pass_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		     struct error *err)
{
	return db_commit(db_query(db, err,
				  "UPDATE passes SET kind = ?, peer = ?, hash = ? WHERE id = ?",
				  "itbt", (int64_t)row->kind, text_or_null(row->peer), hash,
				  (size_t)SECRET_HASH_SIZE, row->id),
			 true, err);
}

int pass_rows_delete(sqlite3 *db, const char *id, struct error *err)
{
	return db_commit(db_query(db, err, "DELETE FROM passes WHERE id = ?", "t", id), true, err);
}

void pass_rows_read(sqlite3_stmt *statement, struct pass_row *row)
{
	*row = (struct pass_row){ .kind = sqlite3_column_int(statement, 2),
				  .created_ns = sqlite3_column_int64(statement, 6),
				  .expires_ns = sqlite3_column_int64(statement, 7) };
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->key_id, statement, 3);
	db_copy_text(row->sandbox_id, statement, 4);
	db_copy_text(row->peer, statement, 5);
}

/* Frees the statement. */
static int read_first(sqlite3_stmt *statement, struct pass_row *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found > 0)
		pass_rows_read(statement, row);
	sqlite3_finalize(statement);
	return found;
}

int pass_rows_by_hash(sqlite3 *db, const uint8_t hash[SECRET_HASH_SIZE], struct pass_row *row,
		      struct error *err)
{
	return read_first(db_query(db, err, SELECT "hash = ?", "b", hash, (size_t)SECRET_HASH_SIZE),
			  row, err);
}

int pass_rows_get(sqlite3 *db, const char *id, struct pass_row *row, struct error *err)
{
	return read_first(db_query(db, err, SELECT "id = ?", "t", id), row, err);
}

sqlite3_stmt *pass_rows_after(sqlite3 *db, const struct pass_row *like, uint64_t now_ns,
			      int64_t cursor, struct error *err)
{
#define CURRENT " AND expires_ns > ? AND serial > ? ORDER BY serial"
	return db_query(db, err,
			*like->sandbox_id ? SELECT "sandbox_id = ?" CURRENT
					  : SELECT "sandbox_id IS NULL AND key_id = ?" CURRENT,
			"tii", text_or_null(like->sandbox_id) ?: like->key_id, now_ns, cursor);
}
