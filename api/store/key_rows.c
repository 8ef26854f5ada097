#include "api/store/key_rows.h"

#include "lib/base/clock.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define COLUMNS \
	"id, account, name, scopes, sandboxes, environments, created_by, created_ns, expires_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM keys WHERE "

int key_rows_insert(sqlite3 *db, struct key_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		    struct error *err)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	row->created_ns = clock_wall_ns();
	return db_commit(db_query(db, err,
				  "INSERT INTO keys (" COLUMNS
				  ", hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				  "tititttiib", row->id, row->account, row->name,
				  (int64_t)row->scopes, text_or_null(row->sandboxes),
				  text_or_null(row->environments), text_or_null(row->created_by),
				  row->created_ns, row->expires_ns, hash, (size_t)SECRET_HASH_SIZE),
			 true, err);
}

int key_rows_replace(sqlite3 *db, const struct key_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		     uint64_t old_ends_ns, struct error *err)
{
	if (db_commit(db_query(db, err,
			       "REPLACE INTO revoked_keys SELECT hash, id, account, name FROM keys "
			       "WHERE id = ?",
			       "t", row->id),
		      true, err) < 0)
		return -1;

	int64_t old_secret = sqlite3_last_insert_rowid(db);
	char old_id[MACHINE_ID_SIZE];

	random_hex(old_id, MACHINE_ID_DIGITS);
	if (db_commit(
		    db_query(
			    db, err,
			    "UPDATE keys SET hash = ?, created_ns = ?, expires_ns = ? WHERE id = ?",
			    "biit", hash, (size_t)SECRET_HASH_SIZE, row->created_ns,
			    row->expires_ns, row->id),
		    true, err) < 0)
		return -1;
	return db_commit(
		db_query(db, err,
			 "INSERT INTO keys (" COLUMNS ", hash) SELECT ?1, k.account, "
			 "substr(k.name, 1, 50) || '.old-' || substr(?1, 1, 8), scopes, "
			 "sandboxes, environments, k.id, created_ns, ?2, r.hash FROM keys k "
			 "JOIN revoked_keys r ON r.id = k.id WHERE r.rowid = ?3 AND ?2",
			 "tii", old_id, old_ends_ns, old_secret),
		true, err);
}

void key_rows_read(sqlite3_stmt *statement, struct key_row *row)
{
	*row = (struct key_row){ .account = sqlite3_column_int64(statement, 2),
				 .scopes = sqlite3_column_int(statement, 4),
				 .created_ns = sqlite3_column_int64(statement, 8),
				 .expires_ns = sqlite3_column_int64(statement, 9) };
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
	db_copy_text(row->sandboxes, statement, 5);
	db_copy_text(row->environments, statement, 6);
	db_copy_text(row->created_by, statement, 7);
}

/* Frees the statement. */
static int read_first(sqlite3_stmt *statement, struct key_row *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found > 0)
		key_rows_read(statement, row);
	sqlite3_finalize(statement);
	return found;
}

int key_rows_by_hash(sqlite3 *db, const uint8_t hash[SECRET_HASH_SIZE], struct key_row *row,
		     struct error *err)
{
	return read_first(db_query(db, err, SELECT "hash = ?", "b", hash, (size_t)SECRET_HASH_SIZE),
			  row, err);
}

int key_rows_get(sqlite3 *db, const char *id, struct key_row *row, struct error *err)
{
	return read_first(db_query(db, err, SELECT "id = ?", "t", id), row, err);
}

int key_rows_find(sqlite3 *db, int64_t account, const char *id_or_name, struct key_row *row,
		  struct error *err)
{
	return read_first(db_query(db, err, SELECT "account = ?1 AND ?2 IN (id, name)", "it",
				   account, id_or_name),
			  row, err);
}

sqlite3_stmt *key_rows_after(sqlite3 *db, int64_t account, int64_t cursor, struct error *err)
{
	return db_query(db, err, SELECT "account = ? AND serial > ? ORDER BY serial", "ii", account,
			cursor);
}
