#include "api/store/image_rows.h"

#include "api/store/db.h"

#define COLUMNS "id, account, name, details, created_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM images WHERE account = ? AND "

int image_rows_put(struct store *store, const struct image_row *row, struct error *err)
{
	autofree char *details = json_dumps(row->details, JSON_COMPACT);

	return db_change(store, DURABLE, err,
			 "REPLACE INTO images (" COLUMNS ") VALUES (?, ?, ?, ?, ?)", "titti",
			 row->id, row->account, row->name, details, row->created_ns);
}

int image_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err, "DELETE FROM images WHERE id = ?", "t", id);
}

static void read_row(sqlite3_stmt *statement, void *into)
{
	struct image_row *row = into;

	*row = (struct image_row){
		.account = sqlite3_column_int64(statement, 2),
		.details = json_loads(db_text(statement, 4), 0, NULL) ?: json_object(),
		.created_ns = sqlite3_column_int64(statement, 5),
	};
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
}

int image_rows_find(struct store *store, int64_t account, const char *name, struct image_row *row,
		    struct error *err)
{
	return db_first(db_query(store, err, SELECT "name = ?", "it", account, name), read_row, row,
			err);
}

static json_t *item(sqlite3_stmt *statement, struct page *page)
{
	autoimage struct image_row row = { 0 };

	read_row(statement, &row);
	return page->to_json(page->context, &row);
}

int image_rows_list(struct store *store, int64_t account, struct page *page, struct error *err)
{
	return db_list(db_query(store, err, SELECT "serial > ? ORDER BY serial", "ii", account,
				page->cursor),
		       item, page, err);
}

int64_t image_rows_have(struct store *store, const char *id, struct error *err)
{
	return db_count(store, err, "SELECT 1 FROM images WHERE id = ?", "t", id);
}
