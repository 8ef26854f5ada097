#include "api/store/image_rows.h"

#include "lib/base/cleanup.h"

#define COLUMNS "id, account, name, details, created_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM images WHERE account = ? AND "

void image_row_free(struct image_row *row)
{
	json_decref(row->details);
	row->details = NULL;
}

uint64_t image_row_disk_mib(const struct image_row *row)
{
	return ALIGN_UP(json_integer_value(json_object_get(row->details, "diskBytes")), MIB) / MIB;
}

int image_rows_put(sqlite3 *db, const struct image_row *row, struct error *err)
{
	autofree char *details = json_dumps(row->details, JSON_COMPACT);

	return db_commit(
		db_query(db, err,
			 "INSERT OR REPLACE INTO images (" COLUMNS ") VALUES (?, ?, ?, ?, ?)",
			 "titti", row->id, row->account, row->name, details, row->created_ns),
		true, err);
}

int image_rows_delete(sqlite3 *db, const char *id, struct error *err)
{
	return db_commit_deletion(db_query(db, err, "DELETE FROM images WHERE id = ?", "t", id),
				  true, err);
}

void image_rows_read(sqlite3_stmt *statement, struct image_row *row)
{
	*row = (struct image_row){
		.account = sqlite3_column_int64(statement, 2),
		.details = json_loads(db_text(statement, 4), 0, NULL) ?: json_object(),
		.created_ns = sqlite3_column_int64(statement, 5),
	};
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
}

int image_rows_find(sqlite3 *db, int64_t account, const char *name, struct image_row *row,
		    struct error *err)
{
	autofinalize sqlite3_stmt *query =
		db_query(db, err, SELECT "name = ?", "it", account, name);
	int found = db_step(query, err);

	if (found > 0)
		image_rows_read(query, row);
	return found;
}

sqlite3_stmt *image_rows_after(sqlite3 *db, int64_t account, int64_t cursor, struct error *err)
{
	return db_query(db, err, SELECT "serial > ? ORDER BY serial", "ii", account, cursor);
}
