#include "api/store/snapshot_rows.h"

#include "api/store/db.h"

#define COLUMNS "id, account, name, sandbox_id, spec, has_memory, created_ns, secrets"
#define SELECT "SELECT serial, " COLUMNS " FROM snapshots WHERE "

int snapshot_rows_insert(struct store *store, const struct snapshot_row *row, struct error *err)
{
	autofree char *spec = spec_serialize(&row->spec),
		      *secrets = spec_serialize_secrets(&row->spec);

	return db_change(store, DURABLE, err,
			 "INSERT INTO snapshots (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			 "titttiit", row->id, row->account, text_or_null(row->name),
			 row->sandbox_id, spec, (int64_t)row->has_memory, row->created_ns, secrets);
}

int snapshot_rows_update(struct store *store, const struct snapshot_row *row, struct error *err)
{
	autofree char *spec = spec_serialize(&row->spec),
		      *secrets = spec_serialize_secrets(&row->spec);

	return db_change(store, DURABLE, err,
			 "UPDATE snapshots SET spec = ?, secrets = ?, has_memory = ? WHERE id = ?",
			 "ttit", spec, secrets, (int64_t)row->has_memory, row->id);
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

static void read_row(sqlite3_stmt *statement, void *into)
{
	struct snapshot_row *row = into;

	*row = (struct snapshot_row){ .account = sqlite3_column_int64(statement, 2),
				      .has_memory = sqlite3_column_int(statement, 6),
				      .created_ns = sqlite3_column_int64(statement, 7) };
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
	db_copy_text(row->sandbox_id, statement, 4);
	spec_parse(&row->spec, db_text(statement, 5), db_text(statement, 8));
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

static json_t *item(sqlite3_stmt *statement, struct page *page)
{
	autosnapshot struct snapshot_row row = { 0 };

	read_row(statement, &row);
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
				  "ORDER BY serial DESC LIMIT -1 OFFSET ?";

	return db_texts(db_query(store, err, sql, "ti", sandbox_id, kept), err);
}

json_t *snapshot_rows_with_memory(struct store *store, struct error *err)
{
	return db_texts(db_query(store, err, "SELECT id FROM snapshots WHERE has_memory", ""), err);
}

json_t *snapshot_rows_with_environment(struct store *store, int64_t account, const char *id,
				       struct error *err)
{
	static const char sql[] =
		"SELECT id, name FROM snapshots WHERE account = ? AND " SQL_ENVIRONMENT_ID " = ?";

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
		"REPLACE INTO shares SELECT ?, s.id, account, ?, ? FROM snapshots s "
		"JOIN accounts a ON a.id = account WHERE s.id = ? AND state = 'open'";
	autofree char *text = spec_serialize(spec);

	return db_change(store, DURABLE, err, sql, "thtt", id, hash, text, snapshot_id)
		       ?: sqlite3_changes(store->db) > 0;
}

static void read_share(sqlite3_stmt *statement, void *into)
{
	struct sandbox_row *row = into;

	db_copy_text(row->snapshot_id, statement, 0);
	spec_parse(&row->spec, db_text(statement, 1), "");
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
