#include "api/store/environment_rows.h"

#include "api/model/seal.h"
#include "api/store/db.h"

#define COLUMNS "id, account, name, version, third_party, content, created_ns, updated_ns"
#define SELECT "SELECT serial, " COLUMNS " FROM environments WHERE account = ?1 AND "

#define PUT_UPGRADE(version)                            \
	"INSERT INTO upgrades VALUES (?1, ?2, " version \
	") ON CONFLICT (environment_id) DO UPDATE SET version = excluded.version"

int environment_rows_put(struct store *store, const struct environment_row *row, struct error *err)
{
	static const char sql[] =
		"INSERT INTO environments (" COLUMNS ") "
		"VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) "
		"ON CONFLICT (id) DO UPDATE SET version = ?4, content = ?6, updated_ns = ?8";
	autofree char *content = seal_json(row->content);

	return db_change(store, DURABLE | FOR_ALL_NODES, err, sql, "titiitii", row->id,
			 row->account, row->name, row->version, (int64_t)row->is_for_third_parties,
			 content, row->created_ns, row->updated_ns);
}

int environment_rows_delete(struct store *store, const struct environment_row *row,
			    struct error *err)
{
	static const char *const steps[] = {
		"DELETE FROM environments WHERE id = ?1",
		"UPDATE accounts SET default_environment = NULL WHERE default_environment = ?1",
		PUT_UPGRADE("9223372036854775807"),
		NULL,
	};

	return db_change_in_steps(store, DURABLE | FREEING | OF_ACCESS, steps, row->id,
				  row->account, err);
}

static void read_row(struct query *query, void *into)
{
	struct environment_row *row = into;

	*row = (struct environment_row){ .account = db_integer(query, 2),
					 .version = db_integer(query, 4),
					 .is_for_third_parties = db_integer(query, 5),
					 .content = unseal_json(db_text(query, 6)),
					 .created_ns = db_integer(query, 7),
					 .updated_ns = db_integer(query, 8) };
	db_copy_text(row->id, query, 1);
	db_copy_text(row->name, query, 3);
}

int environment_rows_find(struct store *store, int64_t account, const char *id_or_name,
			  struct environment_row *row, struct error *err)
{
	int found =
		db_first(db_query(store, err, SELECT "?2 IN (id, name)", "it", account, id_or_name),
			 read_row, row, err);

	return found > 0 && !row->content
		       ? error_set(err, 0, "the environment %s is damaged", row->name)
		       : found;
}

static json_t *item(struct query *query, struct page *page)
{
	autoenvironment struct environment_row row = { 0 };

	read_row(query, &row);
	return page->to_json(page->context, &row);
}

int environment_rows_list(struct store *store, int64_t account, const char *ids, struct page *page,
			  struct error *err)
{
	static const char sql[] =
		SELECT "serial > ?2 AND (?3 IS NULL OR instr(?3, id) > 0) ORDER BY serial";

	return db_list(db_query(store, err, sql, "iit", account, page->cursor, ids), item, page,
		       err);
}

int64_t environment_rows_count(struct store *store, int64_t account, struct error *err)
{
	return db_count(store, err, "SELECT count(*) FROM environments WHERE account = ?", "i",
			account);
}

json_t *environment_rows_name(struct store *store, const char *id)
{
	struct error ignored;
	autojson json_t *names = db_texts(
		db_query(store, &ignored, "SELECT name FROM environments WHERE id = ?", "t", id),
		&ignored);

	return json_incref(json_array_get(names, 0)) ?: json_null();
}

json_t *environment_rows_sealed(struct store *store, int64_t account, const char *ids,
				struct error *err)
{
	static const char sql[] =
		"SELECT id, iif(?2 IS NULL OR instr(?2, id) > 0, name, '') AS name, content AS "
		"sealed "
		"FROM environments WHERE account = ?1 "
		"UNION ALL SELECT '', '', secret FROM webhooks WHERE account = ?1";

	return db_records(db_query(store, err, sql, "it", account, ids), err);
}

int upgrade_rows_put(struct store *store, const struct environment_row *row, struct error *err)
{
	return db_change(store, DURABLE | FOR_ALL_NODES, err, PUT_UPGRADE("?3"), "tii", row->id,
			 row->account, row->version);
}

int64_t upgrade_rows_version(struct store *store, const char *environment_id, struct error *err)
{
	return db_count(store, err, "SELECT version FROM upgrades WHERE environment_id = ?", "t",
			environment_id);
}

/* A sandbox that is being deleted may still be saving a snapshot of the old version. */
int upgrade_rows_tidy(struct store *store, struct error *err)
{
	static const char sql[] = "DELETE FROM upgrades WHERE environment_id NOT IN ("
				  "SELECT u.environment_id FROM " SQL_OUTDATED_SANDBOXES " UNION "
				  "SELECT u.environment_id FROM " SQL_OUTDATED_SNAPSHOTS ")";

	return db_change(store, QUICK, err, sql, "");
}

int64_t upgrade_rows_count_outdated(struct store *store, const char *environment_id,
				    struct error *err)
{
	static const char sql[] =
		"SELECT count(*) FROM (SELECT s.id, u.environment_id, node "
		"FROM " SQL_OUTDATED_SANDBOXES " AND state != 'deleting' "
		"UNION ALL SELECT s.id, u.environment_id, NULL FROM " SQL_OUTDATED_SNAPSHOTS
		") o LEFT JOIN uploads ON subject = id WHERE environment_id = ? AND (is_uploaded "
		"!= 0 "
		"OR coalesce(node, holder, own_node()) IN (SELECT id FROM nodes WHERE is_lost = "
		"0))";

	return db_count(store, err, sql, "t", environment_id);
}
