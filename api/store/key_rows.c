#include "api/store/key_rows.h"

#include <openssl/crypto.h>

#include "api/store/db.h"

#define COLUMNS                                                                                    \
	"id, account, name, scopes, sandboxes, environments, created_by, created_ns, expires_ns, " \
	"mark"
#define SELECT "SELECT serial, " COLUMNS " FROM keys WHERE "
#define CHANGE (DURABLE | OF_ACCESS)

int key_rows_insert(struct store *store, struct key_row *row, const uint8_t hash[SECRET_HASH_SIZE],
		    struct error *err)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	row->created_ns = clock_wall_ns();
	return db_change(store, CHANGE, err,
			 "INSERT INTO keys (" COLUMNS
			 ", hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			 "tititttiith", row->id, row->account, row->name, (int64_t)row->scopes,
			 text_or_null(row->sandboxes), text_or_null(row->environments),
			 text_or_null(row->created_by), row->created_ns, row->expires_ns,
			 text_or_null(row->mark), hash);
}

static void read_hash(struct query *query, void *hash)
{
	OPENSSL_hexstr2buf_ex(hash, SECRET_HASH_SIZE, NULL, db_text(query, 0), '\0');
}

int key_rows_replace(struct store *store, const struct key_row *row,
		     const uint8_t hash[SECRET_HASH_SIZE], uint64_t old_ends_ns, struct error *err)
{
	static const char retire[] = "INSERT INTO revoked_keys SELECT hash, id, account, name "
				     "FROM keys WHERE id = ? ON CONFLICT DO NOTHING";
	static const char overlap[] =
		"INSERT INTO keys (" COLUMNS ", hash) SELECT ?1, account, "
		"substr(replace(name, ':', '-'), 1, 50) || '.old-' || substr(?1, 1, 8), scopes, "
		"sandboxes, environments, id, ?4, ?2, mark, ?5 FROM keys WHERE id = ?3 AND ?2 != 0";
	static const char renew[] =
		"UPDATE keys SET hash = ?, created_ns = ?, expires_ns = ? WHERE id = ?";
	uint8_t old_hash[SECRET_HASH_SIZE];
	char old_id[MACHINE_ID_SIZE];

	random_hex(old_id, MACHINE_ID_DIGITS);
	if (db_first(db_query(store, err, "SELECT hex(hash) FROM keys WHERE id = ?", "t", row->id),
		     read_hash, old_hash, err) < 0 ||
	    db_change(store, CHANGE, err, retire, "t", row->id) < 0 ||
	    db_change(store, CHANGE, err, renew, "hiit", hash, row->created_ns, row->expires_ns,
		      row->id) < 0)
		return -1;
	return db_change(store, CHANGE, err, overlap, "titih", old_id, old_ends_ns, row->id,
			 row->created_ns, old_hash);
}

static void read_row(struct query *query, void *into)
{
	struct key_row *row = into;

	*row = (struct key_row){ .account = db_integer(query, 2),
				 .scopes = db_integer(query, 4),
				 .created_ns = db_integer(query, 8),
				 .expires_ns = db_integer(query, 9) };
	db_copy_text(row->id, query, 1);
	db_copy_text(row->name, query, 3);
	db_copy_text(row->sandboxes, query, 5);
	db_copy_text(row->environments, query, 6);
	db_copy_text(row->created_by, query, 7);
	db_copy_text(row->mark, query, 10);
}

int key_rows_by_hash(struct store *store, const uint8_t hash[SECRET_HASH_SIZE], struct key_row *row,
		     struct error *err)
{
	return db_first(db_query(store, err, SELECT "hash = ?", "h", hash), read_row, row, err);
}

int key_rows_get(struct store *store, const char *id, struct key_row *row, struct error *err)
{
	return db_first(db_query(store, err, SELECT "id = ?", "t", id), read_row, row, err);
}

int key_rows_find(struct store *store, int64_t account, const char *id_or_name, struct key_row *row,
		  struct error *err)
{
	return db_first(db_query(store, err, SELECT "account = ?1 AND ?2 IN (id, name)", "it",
				 account, id_or_name),
			read_row, row, err);
}

static json_t *item(struct query *query, struct page *page)
{
	struct key_row row;

	read_row(query, &row);
	return page->to_json(page->context, &row);
}

int key_rows_list(struct store *store, int64_t account, struct page *page, struct error *err)
{
	return db_list(db_query(store, err, SELECT "account = ? AND serial > ? ORDER BY serial",
				"ii", account, page->cursor),
		       item, page, err);
}

int64_t key_rows_count(struct store *store, int64_t account, struct error *err)
{
	return db_count(store, err, "SELECT count(*) FROM keys WHERE account = ?", "i", account);
}

int64_t key_rows_was_revoked(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			     struct error *err)
{
	return db_count(store, err, "SELECT 1 FROM revoked_keys WHERE hash = ?", "h", hash);
}

int64_t key_rows_is_owners(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			   struct error *err)
{
	return db_count(store, err, "SELECT owner_key = ? FROM nodes WHERE id = own_node()", "h",
			hash);
}

int key_rows_note_owners(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			 struct error *err)
{
	return db_change(store, DURABLE, err,
			 "UPDATE nodes SET owner_key = ? WHERE id = own_node()", "h", hash);
}

json_t *key_rows_other_owners(struct store *store, const char *name,
			      const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	return db_texts(db_query(store, err, "SELECT id FROM keys WHERE name = ? AND hash != ?",
				 "th", name, hash),
			err);
}
