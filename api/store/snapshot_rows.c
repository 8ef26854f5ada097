#include "api/store/snapshot_rows.h"

#include "api/model/paths.h"
#include "api/store/archive_rows.h"
#include "api/store/db.h"

#define COLUMNS "id, account, name, sandbox_id, spec, has_memory, created_ns, secrets, is_stale"
#define SELECT                                                  \
	"SELECT serial, " COLUMNS ", uploaded_ns, is_uploaded " \
	"FROM snapshots LEFT JOIN uploads ON subject = id WHERE "

int snapshot_rows_insert(struct store *store, const struct snapshot_row *row, struct error *err)
{
	autofree char *spec = spec_serialize(&row->spec),
		      *secrets = spec_serialize_secrets(&row->spec);

	return db_change(store, DURABLE, err,
			 "INSERT INTO snapshots (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
			 "titttiiti", row->id, row->account, text_or_null(row->name),
			 row->sandbox_id, spec, (int64_t)row->has_memory, row->created_ns, secrets,
			 (int64_t)row->is_stale)
		       ?: archive_rows_add(store, PATH_SNAPSHOTS, row->id, row->account, err);
}

int snapshot_rows_update(struct store *store, const struct snapshot_row *row, struct error *err)
{
	static const char sql[] = "UPDATE snapshots SET spec = ?, secrets = ?, has_memory = ?, "
				  "is_stale = ? WHERE id = ?";
	autofree char *spec = spec_serialize(&row->spec),
		      *secrets = spec_serialize_secrets(&row->spec);

	return db_change(store, DURABLE, err, sql, "ttiit", spec, secrets, (int64_t)row->has_memory,
			 (int64_t)row->is_stale, row->id);
}

int snapshot_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err, "DELETE FROM snapshots WHERE id = ?", "t",
			 id);
}

int snapshot_rows_discard_all(struct store *store, int64_t account, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err,
			 "UPDATE snapshots SET is_discarded = 1 WHERE account = ?", "i", account);
}

static void read_row(struct query *query, void *into)
{
	struct snapshot_row *row = into;

	*row = (struct snapshot_row){ .account = db_integer(query, 2),
				      .has_memory = db_integer(query, 6),
				      .is_stale = db_integer(query, 9),
				      .upload = { db_integer(query, 10), db_integer(query, 11) },
				      .created_ns = db_integer(query, 7) };
	db_copy_text(row->id, query, 1);
	db_copy_text(row->name, query, 3);
	db_copy_text(row->sandbox_id, query, 4);
	spec_parse(&row->spec, db_text(query, 5), db_text(query, 8));
}

int snapshot_rows_find(struct store *store, int64_t account, const char *id_or_name,
		       struct snapshot_row *row, struct error *err)
{
	const char *sql = is_machine_id(id_or_name) ? SELECT "account = ? AND id = ?"
						    : SELECT "account = ? AND name = ?";

	return db_first(db_query(store, err, sql, "it", account, id_or_name), read_row, row, err);
}

int snapshot_rows_get(struct store *store, const char *id, struct snapshot_row *row,
		      struct error *err)
{
	return db_first(db_query(store, err, SELECT "id = ?", "t", id), read_row, row, err);
}

static json_t *item(struct query *query, struct page *page)
{
	autosnapshot struct snapshot_row row = { 0 };

	read_row(query, &row);
	return page->to_json(page->context, &row);
}

int snapshot_rows_list(struct store *store, int64_t account, const char *sandbox_id,
		       struct reach reach, struct page *page, struct error *err)
{
	static const char sql[] =
		SELECT "account = ?1 AND serial > ?2 AND (?3 IS NULL OR sandbox_id = ?3) "
		       "AND " SQL_IS_IN_REACH("sandbox_id") " ORDER BY serial";

	return db_list(db_query(store, err, sql, "iittttt", account, page->cursor, sandbox_id,
				reach.sandboxes, reach.environments, reach.tool_key, reach.mark),
		       item, page, err);
}

json_t *snapshot_rows_surplus(struct store *store, const char *sandbox_id, uint64_t kept,
			      struct error *err)
{
	static const char sql[] = "SELECT id FROM snapshots WHERE sandbox_id = ? AND name IS NULL "
				  "ORDER BY serial DESC " SQL_NO_LIMIT "OFFSET ?";

	return db_texts(db_query(store, err, sql, "ti", sandbox_id, kept), err);
}

json_t *snapshot_rows_with_memory(struct store *store, struct error *err)
{
	return db_texts(db_query(store, err, "SELECT id FROM snapshots WHERE has_memory != 0", ""),
			err);
}

json_t *snapshot_rows_with_environment(struct store *store, int64_t account, const char *id,
				       struct error *err)
{
	static const char sql[] = "SELECT id, name, is_stale AS `flag:isStale` FROM snapshots "
				  "WHERE account = ? AND environment_id = ?";

	return db_records(db_query(store, err, sql, "it", account, id), err);
}

int64_t snapshot_rows_have_folder(struct store *store, const char *id, struct error *err)
{
	return db_count(store, err, "SELECT 1 FROM saved_folders WHERE id = ?", "t", id);
}

int share_rows_put(struct store *store, const char *id, const char *snapshot_id,
		   const uint8_t hash[SECRET_HASH_SIZE], const struct sandbox_spec *spec,
		   struct error *err)
{
	static const char sql[] =
		"INSERT INTO shares (id, snapshot_id, account, hash, spec) "
		"SELECT ?, s.id, account, ?, ? FROM snapshots s JOIN accounts a ON a.id = account "
		"WHERE s.id = ? AND state = 'open' RETURNING account";
	autofree char *text = spec_serialize(spec);

	if (db_change(store, DURABLE, err, "DELETE FROM shares WHERE snapshot_id = ?", "t",
		      snapshot_id) < 0 ||
	    db_change(store, DURABLE, err, sql, "thtt", id, hash, text, snapshot_id) < 0)
		return -1;
	return store->changed
		       ? archive_rows_add(store, PATH_SNAPSHOTS, id, store->returned, err) ?: 1
		       : 0;
}

static void read_share(struct query *query, void *into)
{
	struct sandbox_row *row = into;

	db_copy_text(row->snapshot_id, query, 0);
	spec_parse(&row->spec, db_text(query, 1), "");
}

int share_rows_by_code(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
		       struct sandbox_row *row, struct error *err)
{
	static const char sql[] = "SELECT id, spec FROM shares "
				  "WHERE hash = ? AND snapshot_id IN (SELECT id FROM snapshots)";

	return db_first(db_query(store, err, sql, "h", hash), read_share, row, err);
}

int share_rows_of_snapshot(struct store *store, const char *snapshot_id, char id[MACHINE_ID_SIZE],
			   struct error *err)
{
	return db_id(db_query(store, err, "SELECT id FROM shares WHERE snapshot_id = ?", "t",
			      snapshot_id),
		     id, err);
}

int share_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err, "DELETE FROM shares WHERE id = ?", "t", id);
}
