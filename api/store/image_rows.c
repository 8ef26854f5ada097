#include "api/store/image_rows.h"

#include "api/model/paths.h"
#include "api/store/archive_rows.h"
#include "api/store/db.h"

#define COLUMNS "id, account, name, details, created_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM images WHERE account = ? AND "

static int put(struct store *store, const struct image_row *row, struct error *err)
{
	autofree char *details = json_dumps(row->details, JSON_COMPACT);

	if (db_change(store, DURABLE, err, "DELETE FROM images WHERE account = ? AND name = ?",
		      "it", row->account, row->name) < 0 ||
	    db_change(store, DURABLE, err,
		      "INSERT INTO images (" COLUMNS ") VALUES (?, ?, ?, ?, ?)", "titti", row->id,
		      row->account, row->name, details, row->created_ns) < 0)
		return -1;
	return archive_rows_add(store, PATH_IMAGES, row->id, row->account, err);
}

int image_rows_put(struct store *store, const struct image_row *row, struct error *err)
{
	return store_atomically(store, err, put(store, row, err));
}

int image_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err, "DELETE FROM images WHERE id = ?", "t", id);
}

static void read_row(struct query *query, void *into)
{
	struct image_row *row = into;

	*row = (struct image_row){
		.account = db_integer(query, 2),
		.details = json_loads(db_text(query, 4), 0, NULL) ?: json_object(),
		.created_ns = db_integer(query, 5),
	};
	db_copy_text(row->id, query, 1);
	db_copy_text(row->name, query, 3);
}

int image_rows_find(struct store *store, int64_t account, const char *name, struct image_row *row,
		    struct error *err)
{
	return db_first(db_query(store, err, SELECT "name = ?", "it", account, name), read_row, row,
			err);
}

static json_t *item(struct query *query, struct page *page)
{
	autoimage struct image_row row = { 0 };

	read_row(query, &row);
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
