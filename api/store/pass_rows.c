#include "api/store/pass_rows.h"

#include "api/store/db.h"

#define COLUMNS "id, kind, key_id, sandbox_id, peer, created_ns, expires_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM passes WHERE "
#define CURRENT " AND expires_ns > ? AND serial > ? ORDER BY serial"

int pass_rows_insert(struct store *store, struct pass_row *row,
		     const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	if (db_change(store, QUICK, err, "DELETE FROM passes WHERE expires_ns <= ?", "i",
		      row->created_ns) < 0)
		return -1;
	return db_change(store, DURABLE, err,
			 "INSERT INTO passes (" COLUMNS
			 ", hash) VALUES (?, ?, ?, ?, NULL, ?, ?, ?)",
			 "tittiih", row->id, (int64_t)row->kind, row->key_id,
			 text_or_null(row->sandbox_id), row->created_ns, row->expires_ns, hash);
}

int pass_rows_update(struct store *store, const struct pass_row *row,
		     const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	return db_change(store, DURABLE, err,
			 "UPDATE passes SET kind = ?, peer = ?, hash = ? WHERE id = ?", "itht",
			 (int64_t)row->kind, text_or_null(row->peer), hash, row->id);
}

int pass_rows_delete(struct store *store, const char *id, struct error *err)
{
	static const char *const steps[] = {
		"UPDATE access SET is_withdrawn = 1 WHERE pass_id = ?1",
		"DELETE FROM passes WHERE id = ?1", NULL
	};

	return db_change_in_steps(store, DURABLE | FREEING | OF_ACCESS, steps, id, 0, err);
}

static void read_row(struct query *query, void *into)
{
	struct pass_row *row = into;

	*row = (struct pass_row){ .kind = db_integer(query, 2),
				  .created_ns = db_integer(query, 6),
				  .expires_ns = db_integer(query, 7) };
	db_copy_text(row->id, query, 1);
	db_copy_text(row->key_id, query, 3);
	db_copy_text(row->sandbox_id, query, 4);
	db_copy_text(row->peer, query, 5);
}

int pass_rows_by_hash(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
		      struct pass_row *row, struct error *err)
{
	return db_first(db_query(store, err, SELECT "hash = ?", "h", hash), read_row, row, err);
}

int pass_rows_get(struct store *store, const char *id, struct pass_row *row, struct error *err)
{
	return db_first(db_query(store, err, SELECT "id = ?", "t", id), read_row, row, err);
}

static json_t *item(struct query *query, struct page *page)
{
	struct pass_row row;

	read_row(query, &row);
	return page->to_json(page->context, &row);
}

int pass_rows_list(struct store *store, const struct pass_row *like, uint64_t now_ns,
		   struct page *page, struct error *err)
{
	const char *sql = *like->sandbox_id ? SELECT "sandbox_id = ?" CURRENT
					    : SELECT "sandbox_id IS NULL AND key_id = ?" CURRENT;

	return db_list(db_query(store, err, sql, "tii",
				text_or_null(like->sandbox_id) ?: like->key_id, now_ns,
				page->cursor),
		       item, page, err);
}

int64_t pass_rows_count(struct store *store, const char *key_id, uint64_t now_ns, struct error *err)
{
	return db_count(store, err,
			"SELECT count(*) FROM passes WHERE key_id = ? AND expires_ns > ?", "ti",
			key_id, now_ns);
}
