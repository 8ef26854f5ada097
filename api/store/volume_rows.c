#include "api/store/volume_rows.h"

#include "api/model/paths.h"
#include "api/store/archive_rows.h"
#include "api/store/db.h"

#define COLUMNS "id, account, name, size_mib, created_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM volumes WHERE account = ?1 AND "

static int insert(struct store *store, const struct volume_row *row, struct error *err)
{
	return db_change(store, DURABLE, err,
			 "INSERT INTO volumes (" COLUMNS ") VALUES (?, ?, ?, ?, ?)", "titii",
			 row->id, row->account, row->name, row->size_mib, row->created_ns)
		       ?: archive_rows_add(store, PATH_VOLUMES, row->id, row->account, err);
}

int volume_rows_insert(struct store *store, const struct volume_row *row, struct error *err)
{
	return store_atomically(store, err, insert(store, row, err));
}

int volume_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err, "DELETE FROM volumes WHERE id = ?", "t",
			 id);
}

static void read_row(struct query *query, void *into)
{
	struct volume_row *row = into;

	*row = (struct volume_row){
		.account = db_integer(query, 2),
		.size_mib = db_integer(query, 4),
		.created_ns = db_integer(query, 5),
	};
	db_copy_text(row->id, query, 1);
	db_copy_text(row->name, query, 3);
}

int volume_rows_find(struct store *store, int64_t account, const char *id_or_name,
		     struct volume_row *row, struct error *err)
{
	return db_first(db_query(store, err, SELECT "name != '' AND ?2 IN (id, name)", "it",
				 account, id_or_name),
			read_row, row, err);
}

static json_t *item(struct query *query, struct page *page)
{
	struct volume_row row;

	read_row(query, &row);
	return page->to_json(page->context, &row);
}

int volume_rows_list(struct store *store, int64_t account, struct page *page, struct error *err)
{
	return db_list(db_query(store, err, SELECT "name != '' AND serial > ?2 ORDER BY serial",
				"ii", account, page->cursor),
		       item, page, err);
}

int64_t volume_rows_count(struct store *store, int64_t account, struct error *err)
{
	return db_count(store, err, "SELECT count(*) FROM volumes WHERE account = ? AND name != ''",
			"i", account);
}

int volume_rows_find_cache(struct store *store, int64_t account, struct volume_row *row,
			   struct error *err)
{
	return db_first(db_query(store, err, SELECT "name = ''", "i", account), read_row, row, err);
}

int64_t volume_rows_have(struct store *store, const char *id, struct error *err)
{
	return db_count(store, err, "SELECT 1 FROM volumes WHERE id = ?", "t", id);
}

json_t *volume_rows_users(struct store *store, int64_t account, const char *id, struct error *err)
{
#define USERS(volumes, truth)                                                                  \
	"SELECT s.id AS `sandboxId`, s.name AS `sandboxName`,"                                 \
	" iif(state = 'creating', 'starting', state) AS state, v.value ->> 'path' AS path,"    \
	" v.value ->> 'readOnly' IN (" truth ") AS `flag:readOnly` FROM sandboxes s, " volumes \
	" AND account = ?1 AND state != 'deleting' AND v.value ->> 'id' = ?2 ORDER BY serial"
	const char *sql =
		store_is_shared(store)
			? USERS("jsonb_array_elements(spec::jsonb -> 'volumes') v WHERE "
				"has_volumes",
				"'true'")
			: USERS("json_each(spec, '$.volumes') v WHERE instr(spec, ?2)", "1");

	return db_records(db_query(store, err, sql, "it", account, id), err);
}
