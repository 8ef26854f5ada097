#include "api/store/archive_rows.h"

#include "api/model/paths.h"
#include "api/store/db.h"
#include "api/store/node_rows.h"

#define MANIFESTS_AT_ONCE 256
/* So that searches take at most a part of the database's time, however much is stored. */
#define REST_FACTOR 10
#define REST_MAX_NS (60 * NS_PER_S)

#define IN_LIST "IN (SELECT json_array_elements_text(?1::json))"
#define OBJECT "name || '-' || serial"
/* Of a row "a" of archives. */
#define IS_ORPHAN                                                                               \
	"(kept_until_ns < now_ns() OR a.account IN (SELECT id FROM accounts WHERE state = "     \
	"'erased')) "                                                                           \
	"AND NOT EXISTS (SELECT 1 FROM sandboxes s WHERE s.id = a.id AND state != 'deleting') " \
	"AND NOT EXISTS (SELECT 1 FROM saved_folders f WHERE f.id = a.id) "                     \
	"AND NOT EXISTS (SELECT 1 FROM images i WHERE i.id = a.id) "                            \
	"AND NOT EXISTS (SELECT 1 FROM volumes v WHERE v.id = a.id)"
/* Of the same: the bucket has an earlier state, which zero data retention forbids. */
#define HAS_FORBIDDEN_UPLOAD                                                    \
	"version != uploaded_version AND manifest IS NOT NULL "                 \
	"AND a.account IN (SELECT id FROM accounts WHERE zero_retention != 0) " \
	"AND parent = '" PATH_SANDBOXES "'"
#define SENDING_ENDS "now_ns() + 60000000000"
/* Of a row "m" of manifests. Once this holds it always will, since versions only grow. */
#define IS_UNUSED                                                                             \
	"NOT EXISTS (SELECT 1 FROM archives a WHERE a.id = archive AND (manifest = m.serial " \
	"OR a.version = m.version AND a.version != uploaded_version))"
/* Chunks are always locked in the order of their names, so that no two wait for each other. */
#define CHUNKS_OF(manifest)                                                                       \
	"(SELECT c.serial FROM chunks c WHERE c.serial IN (SELECT unnest(chunks) FROM manifests " \
	"WHERE serial = " manifest ") ORDER BY name FOR UPDATE)"

int archive_rows_add(struct store *store, const char *parent, const char *id, int64_t account,
		     struct error *err)
{
	static const char sql[] = "INSERT INTO archives (id, parent, account) VALUES (?, ?, ?) ON "
				  "CONFLICT DO NOTHING";

	return store_is_shared(store)
		       ? db_change(store, DURABLE, err, sql, "tti", id, parent, account)
		       : 0;
}

int archive_rows_keep(struct store *store, const char *id, uint64_t ms, struct error *err)
{
	return db_change(store, QUICK, err,
			 "UPDATE archives SET kept_until_ns = now_ns() + ? WHERE id = ?", "it",
			 ms * NS_PER_MS, id);
}

static void read_row(struct query *query, void *into)
{
	struct archive_row *row = into;

	*row = (struct archive_row){ .account = db_integer(query, 2),
				     .version = db_integer(query, 4),
				     .uploaded_version = db_integer(query, 5),
				     .uploaded_ns = db_integer(query, 6),
				     .manifest = db_integer(query, 7),
				     .drops_memory = db_integer(query, 8) };
	db_copy_text(row->id, query, 0);
	db_copy_text(row->parent, query, 1);
	db_copy_text(row->node, query, 3);
}

int archive_rows_get(struct store *store, const char *id, struct archive_row *row,
		     struct error *err)
{
	static const char sql[] = "SELECT id, parent, account, node, version, uploaded_version, "
				  "uploaded_ns, manifest, drops_memory FROM archives WHERE id = ?";

	return db_first(db_query(store, err, sql, "t", id), read_row, row, err);
}

int archive_rows_claim(struct store *store, const struct archive_row *row, struct error *err)
{
	/* A sandbox's goes only with the sandbox. */
	static const char sql[] =
		"UPDATE archives SET node = own_node(), version = version + 1 "
		"WHERE id = ? AND version = ? AND (node = own_node() "
		"OR version = uploaded_version AND parent != '" PATH_SANDBOXES "')";

	return db_change(store, DURABLE, err, sql, "ti", row->id, row->version) ?: store->changed;
}

int archive_rows_forget(struct store *store, const char *id, struct error *err)
{
	static const char sql[] = "UPDATE archives SET version = version + 1, manifest = NULL, "
				  "uploaded_ns = 0 WHERE id = ? AND node = own_node() "
				  "AND version != uploaded_version";

	return store_is_shared(store) ? db_change(store, DURABLE, err, sql, "t", id) : 0;
}

static int hand_over(struct store *store, const struct sandbox_row *row, const char *node,
		     struct error *err)
{
	/* The lock on the node's row keeps it from being removed meanwhile. */
	static const char archive[] =
		"UPDATE archives SET node = ?2 WHERE id = ?1 AND version = uploaded_version "
		"AND EXISTS (SELECT 1 FROM nodes n WHERE n.id = ?2 FOR KEY SHARE)";
	static const char sandbox[] = "UPDATE sandboxes SET node = ?2, epoch = epoch + 1 "
				      "WHERE id = ?1 AND epoch = ?3 AND " SQL_AT_REST;

	if (db_change(store, DURABLE, err, archive, "tt", row->id, node) < 0 ||
	    (store->changed &&
	     db_change(store, DURABLE, err, sandbox, "tti", row->id, node, row->epoch) < 0))
		return -1;
	if (!store->changed)
		return fault_set(err, FAULT_WRONG_STATE, "it has been changed in the meantime");
	return task_rows_post_to_owner(store, row->id, err);
}

int archive_rows_hand_over(struct store *store, const struct sandbox_row *row, const char *node,
			   struct error *err)
{
	if (store_atomically(store, err, hand_over(store, row, node, err)) == 0)
		return 1;
	return err->code == FAULT_WRONG_STATE ? 0 : -1;
}

json_t *archive_rows_to_upload(struct store *store, struct error *err)
{
	static const char sql[] =
		"SELECT id FROM archives a WHERE node = own_node() AND " SQL_AWAITS_UPLOAD
		" ORDER BY parent = '" PATH_SANDBOXES "' AND NOT EXISTS (SELECT 1 FROM sandboxes s"
		" WHERE s.id = a.id AND moving_as IS NOT NULL), random() LIMIT 64";

	return db_texts(db_query(store, err, sql, ""), err);
}

/* Takes the query's one text for JSON. */
static json_t *read_json(struct query *query, struct error *err)
{
	autoquery struct query *owned = query;
	int found = db_step(owned, err);
	json_t *value = found > 0 ? json_loads(db_text(owned, 0), 0, NULL) : NULL;

	if (found >= 0 && !value)
		fault_set(err, FAULT_PASSING,
			  "what the bucket has of it has just changed; try again");
	return value;
}

json_t *archive_rows_describe(struct store *store, const json_t *ids, struct error *err)
{
	static const char sql[] =
		"SELECT coalesce(json_object_agg(id, json_build_object('node', node, 'version', "
		"version, 'isUploaded', version = uploaded_version)), '{}') FROM archives WHERE "
		"id " IN_LIST;
	autofree char *list = json_dumps(ids, JSON_COMPACT);

	return read_json(db_query(store, err, sql, "t", list), err);
}

json_t *archive_rows_sizes(struct store *store, int64_t account, struct error *err)
{
	static const char sql[] =
		"SELECT coalesce(json_object_agg(id, cardinality(chunks) * 1048576::bigint), '{}') "
		"FROM archives a JOIN manifests ON serial = manifest WHERE a.account = ?";

	return read_json(db_query(store, err, sql, "i", account), err);
}

int64_t archive_rows_owe_deletion(struct store *store, int64_t account, struct error *err)
{
	static const char sql[] =
		"SELECT 1 FROM tasks WHERE subject = ?1::text UNION ALL "
		"SELECT 1 FROM garbage WHERE account = ?1 AND due_ns = 0 UNION ALL "
		"SELECT 1 FROM chunks WHERE account = ?1 AND uses = 0 UNION ALL "
		"SELECT 1 FROM upgrades WHERE account = ?1 UNION ALL "
		"SELECT 1 FROM snapshots WHERE account = ?1 AND is_discarded != 0 UNION ALL "
		"SELECT 1 FROM sandboxes s JOIN accounts o ON o.id = account WHERE account = ?1 "
		"AND (s.state = 'deleting' OR zero_retention != 0 AND s." SQL_AT_REST
		" AND moving_as IS NULL OR snapshots_off != 0 AND has_snapshots != 0"
		" OR monitoring_off != 0 AND has_monitoring != 0) UNION ALL "
		"SELECT 1 FROM archives a WHERE account = ?1 "
		"AND (" IS_ORPHAN " OR " HAS_FORBIDDEN_UPLOAD ") UNION ALL "
		"SELECT 1 FROM manifests m WHERE account = ?1 AND " IS_UNUSED " LIMIT 1";

	return store_is_shared(store) ? db_count(store, err, sql, "i", account) : 0;
}

int64_t manifest_rows_begin(struct store *store, const struct archive_row *row, const json_t *files,
			    struct error *err)
{
	/* An earlier try's chunks are used by this one before they are given up. */
	static const char sql[] =
		"WITH used AS (INSERT INTO chunks (name, account, uses) SELECT DISTINCT n, ?2, 1"
		" FROM json_array_elements(?4::json) f, json_each_text(f -> 'chunks') c (at, n)"
		" ORDER BY n ON CONFLICT (name) DO UPDATE SET uses = chunks.uses + 1 RETURNING "
		"serial), "
		"earlier AS (UPDATE manifests SET version = 0 WHERE archive = ?1 AND version = ?3) "
		"INSERT INTO manifests (archive, account, version, files, chunks, "
		"sending_until_ns) "
		"SELECT ?1, ?2, ?3, ?4, coalesce(array_agg(serial), '{}'), " SENDING_ENDS
		" FROM used RETURNING serial";
	autofree char *text = json_dumps(files, JSON_COMPACT);

	return db_change(store, DURABLE, err, sql, "tiit", row->id, row->account, row->version,
			 text)
		       ?: store->returned;
}

int manifest_rows_go_on(struct store *store, int64_t manifest, struct error *err)
{
	static const char sql[] = "UPDATE manifests m SET sending_until_ns = " SENDING_ENDS
				  " WHERE serial = ? AND NOT " IS_UNUSED;

	return db_change(store, QUICK, err, sql, "i", manifest) ?: store->changed;
}

int manifest_rows_stop_sending(struct store *store, int64_t manifest, struct error *err)
{
	return db_change(store, QUICK, err,
			 "UPDATE manifests SET sending_until_ns = 0 WHERE serial = ?", "i",
			 manifest);
}

json_t *manifest_rows_files(struct store *store, int64_t manifest, struct error *err)
{
	return read_json(
		db_query(store, err, "SELECT files FROM manifests WHERE serial = ?", "i", manifest),
		err);
}

json_t *manifest_rows_objects(struct store *store, int64_t manifest, bool only_lacking,
			      struct error *err)
{
	static const char sql[] = "SELECT coalesce(json_object_agg(name, " OBJECT
				  "), '{}') FROM chunks WHERE serial IN ("
				  " SELECT unnest(chunks) FROM manifests WHERE serial = ?) AND (? "
				  "= 0 OR NOT is_stored)";

	return read_json(db_query(store, err, sql, "ii", manifest, (int64_t)only_lacking), err);
}

int manifest_rows_finish(struct store *store, const struct archive_row *row, int64_t manifest,
			 struct error *err)
{
	static const char stored[] =
		"UPDATE chunks SET is_stored = true WHERE NOT is_stored AND serial IN " CHUNKS_OF(
			"?");
	static const char finish[] =
		"UPDATE archives SET manifest = ?3, uploaded_version = version, uploaded_ns = "
		"now_ns(), "
		"drops_memory = 0 WHERE id = ?1 AND version = ?2 AND version != uploaded_version "
		"AND node = own_node() AND ?2 = (SELECT version FROM manifests WHERE serial = ?3)";

	return db_change(store, DURABLE, err, stored, "i", manifest)
		       ?: db_change(store, DURABLE, err, finish, "tii", row->id, row->version, manifest) ?: store->changed;
}

static int drop_manifest(struct store *store, const json_t *manifest, struct error *err)
{
	static const char *const steps[] = {
		"SELECT 1 FROM manifests WHERE serial = ?2 FOR UPDATE",
		"UPDATE chunks SET uses = uses - 1 WHERE serial IN " CHUNKS_OF("?2"),
		"DELETE FROM manifests WHERE serial = ?2",
		NULL,
	};

	return db_change_in_steps(store, DURABLE, steps, NULL, number_field(manifest, "number"),
				  err);
}

static int drop_unused(struct store *store, struct error *err)
{
	static const char forbidden[] = "UPDATE archives a SET manifest = NULL, uploaded_ns = 0 "
					"WHERE " HAS_FORBIDDEN_UPLOAD;
	/* Nodes then look for copies that are outdated. */
	static const char orphans[] =
		"WITH gone AS (DELETE FROM archives a WHERE " IS_ORPHAN " RETURNING account) "
		"INSERT INTO tasks SELECT id, '" TASK_SWEEP "', account::text FROM nodes, ("
		" SELECT account FROM gone UNION SELECT account FROM manifests m WHERE " IS_UNUSED
		") g ORDER BY 1, 3 ON CONFLICT (node, kind, subject) DO UPDATE SET round = "
		"tasks.round + 1";
	static const char unused[] = "SELECT serial AS number FROM manifests m "
				     "WHERE sending_until_ns < now_ns() AND " IS_UNUSED
				     " LIMIT " STRINGIFY(MANIFESTS_AT_ONCE);

	if (db_change(store, DURABLE, err, forbidden, "") < 0 ||
	    db_change(store, DURABLE, err, orphans, "") < 0)
		return -1;

	autojson json_t *manifests = db_records(db_query(store, err, unused, ""), err);
	json_t *manifest;
	size_t i;

	json_array_foreach(manifests, i, manifest)
		if (drop_manifest(store, manifest, err) < 0)
			return -1;
	return manifests ? (int)json_array_size(manifests) : -1;
}

int garbage_rows_ask_for_search(struct store *store, struct error *err)
{
	static const char sql[] = "INSERT INTO search DEFAULT VALUES "
				  "ON CONFLICT (id) DO UPDATE SET is_wanted = true";

	return db_change(store, QUICK, err, sql, "");
}

int garbage_rows_search(struct store *store, struct error *err)
{
	/* Should this node fail, another may search after 5 s. */
	static const char claim[] =
		"UPDATE search SET is_wanted = false, rests_until_ns = now_ns() + 5000000000 "
		"WHERE is_wanted AND rests_until_ns < now_ns()";
	static const char rest[] =
		"UPDATE search SET rests_until_ns = now_ns() + ?, is_wanted = is_wanted OR ? != 0";
	uint64_t started_ns = clock_now_ns();

	if (db_change(store, QUICK, err, claim, "") < 0)
		return -1;
	if (!store->changed)
		return db_count(store, err, "SELECT 1 FROM search WHERE is_wanted", "");

	int dropped = drop_unused(store, err);

	if (dropped < 0)
		return -1;

	int64_t rest_ns = MIN(REST_FACTOR * (clock_now_ns() - started_ns), REST_MAX_NS);
	int64_t has_more = dropped == MANIFESTS_AT_ONCE;

	return db_change(store, QUICK, err, rest, "ii", rest_ns, has_more) ?: has_more;
}

json_t *garbage_rows_collect(struct store *store, struct error *err)
{
	static const char condemn[] =
		"WITH gone AS (DELETE FROM chunks WHERE uses = 0 AND serial IN (SELECT serial FROM "
		"chunks"
		" WHERE uses = 0 FOR UPDATE SKIP LOCKED) RETURNING " OBJECT ", account) "
		"INSERT INTO garbage SELECT * FROM gone";
	static const char due[] =
		"SELECT object FROM garbage WHERE due_ns < now_ns() ORDER BY due_ns LIMIT 1024";

	if (db_change(store, DURABLE, err, condemn, "") < 0)
		return NULL;
	return db_texts(db_query(store, err, due, ""), err);
}

int garbage_rows_note_deleted(struct store *store, const json_t *objects, struct error *err)
{
	static const char *const steps[] = {
		"DELETE FROM garbage WHERE due_ns BETWEEN 1 AND now_ns() AND object " IN_LIST,
		"UPDATE garbage SET due_ns = now_ns() + ?2 WHERE due_ns = 0 AND object " IN_LIST,
		NULL,
	};
	autofree char *list = json_dumps(objects, JSON_COMPACT);

	return db_change_in_steps(store, DURABLE, steps, list, 3600 * NS_PER_S, err);
}
