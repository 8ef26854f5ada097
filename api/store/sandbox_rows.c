#include "api/store/sandbox_rows.h"

#include "api/model/paths.h"
#include "api/model/seal.h"
#include "api/store/archive_rows.h"
#include "api/store/db.h"

#define COLUMNS                                                                                  \
	"id, account, name, spec, machine_id, ephemeral, parent_id, snapshot_id, request_key, "  \
	"request_hash, created_ns, walls, state, state_reason, expires_ns, ssh_port, ssh_seed, " \
	"secrets"
#define SELECT                                                                          \
	"SELECT serial, " COLUMNS ", node, epoch, moving_as, uploaded_ns, is_uploaded " \
	"FROM sandboxes LEFT JOIN uploads ON subject = id "
/* With the row's id and its epoch as the first two. */
#define IF_STILL_OURS " WHERE id = ?1 AND epoch = ?2 AND node = own_node()"
#define VISIBLE "WHERE account = ?1 AND state != 'deleting' AND "

static int insert(struct store *store, const struct sandbox_row *row, const char *spec,
		  const char *secrets, struct error *err)
{
	static const char sql[] =
		"INSERT INTO sandboxes (" COLUMNS ") VALUES "
		"(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'creating', NULL, ?, ?, CAST(? AS BLOB), ?)";
	autofree char *seed = seal_bytes(row->ssh_seed, sizeof(row->ssh_seed));

	return db_change(store, QUICK, err, sql, "titttittttiiiitt", row->id, row->account,
			 text_or_null(row->name), spec, row->machine_id, (int64_t)row->ephemeral,
			 text_or_null(row->parent_id), text_or_null(row->snapshot_id),
			 text_or_null(row->request_key), text_or_null(row->request_hash),
			 row->created_ns, (int64_t)row->walls, row->expires_ns,
			 (int64_t)row->ssh_port, seed, secrets);
}

int sandbox_rows_insert(struct store *store, const struct sandbox_row *rows, unsigned count,
			struct error *err)
{
	autofree char *spec = spec_serialize(&rows->spec);
	autofree char *secrets = spec_serialize_secrets(&rows->spec);

	for (unsigned i = 0; i < count; i++)
		if (insert(store, &rows[i], spec, secrets, err) < 0)
			return -1;
	return 0;
}

/* result is that of a change with IF_STILL_OURS. */
static int require_ours(struct store *store, int result, struct error *err)
{
	if (result < 0 || store->changed || !store_is_shared(store))
		return result;
	return fault_set(err, FAULT_PASSING,
			 "the sandbox has been moved or deleted in the meantime; try again");
}

int sandbox_rows_update(struct store *store, const struct sandbox_row *row, struct error *err)
{
	static const char sql[] =
		"UPDATE sandboxes SET walls = ?3, expires_ns = ?4, ssh_port = ?5" IF_STILL_OURS;

	return require_ours(store,
			    db_change(store, row->ephemeral ? QUICK : DURABLE, err, sql, "tiiii",
				      row->id, row->epoch, (int64_t)row->walls, row->expires_ns,
				      (int64_t)row->ssh_port),
			    err);
}

int sandbox_rows_set_state(struct store *store, const struct sandbox_row *row, uint64_t since_ns,
			   struct error *err)
{
	static const char sql[] =
		"UPDATE sandboxes SET state = ?3, state_reason = ?4, walls = ?5, expires_ns = ?6, "
		"ssh_port = ?7, name = iif(?3 = 'deleting', NULL, name), "
		"since_ns = iif(state = ?3, since_ns, ?8)" IF_STILL_OURS
		" AND state IN (?3, nullif(state, 'deleting'))";
	unsigned change =
		(row->ephemeral ? QUICK : DURABLE) | (row->state == SANDBOX_DELETING ? FREEING : 0);

	if (require_ours(store,
			 db_change(store, change, err, sql, "tittiiii", row->id, row->epoch,
				   sandbox_state_name(row->state), text_or_null(row->state_reason),
				   (int64_t)row->walls, row->expires_ns, (int64_t)row->ssh_port,
				   since_ns),
			 err) < 0)
		return -1;
	if (row->ephemeral || !sandbox_state_is_at_rest(row->state))
		return 0;
	return archive_rows_add(store, PATH_SANDBOXES, row->id, row->account, err);
}

int sandbox_rows_set_spec(struct store *store, const struct sandbox_row *row,
			  const struct sandbox_spec *spec, struct error *err)
{
	static const char sql[] = "UPDATE sandboxes SET spec = ?3, secrets = ?4" IF_STILL_OURS;
	autofree char *text = spec_serialize(spec), *secrets = spec_serialize_secrets(spec);

	return require_ours(
		store,
		db_change(store, DURABLE, err, sql, "titt", row->id, row->epoch, text, secrets),
		err);
}

int sandbox_rows_set_moving(struct store *store, const struct sandbox_row *row, struct error *err)
{
	static const char sql[] = "UPDATE sandboxes SET moving_as = ?3" IF_STILL_OURS;
	const char *as = sandbox_state_name(row->moves_paused ? SANDBOX_PAUSED : SANDBOX_RUNNING);

	return require_ours(store,
			    db_change(store, DURABLE, err, sql, "tit", row->id, row->epoch,
				      row->is_moving ? as : NULL),
			    err);
}

int sandbox_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, FREEING, err,
			 "DELETE FROM sandboxes WHERE id = ? AND node = own_node()", "t", id);
}

int sandbox_rows_condemn(struct store *store, const struct sandbox_row *row, struct error *err)
{
	static const char sql[] =
		"UPDATE sandboxes SET state = 'deleting', name = NULL, secrets = NULL, "
		"moving_as = NULL WHERE id = ? AND state != 'deleting' AND (? = 0 OR " SQL_AT_REST
		")";
	const char *id = row->id;
	int was_there = db_change(store, DURABLE, err, sql, "ti", id,
				  (int64_t)sandbox_state_is_at_rest(row->state))
				?: store->changed;

	if (was_there <= 0)
		return was_there;
	return db_change(store, QUICK, err, "DELETE FROM sandboxes WHERE id = ? AND node = ''", "t",
			 id)
		       ?: 1;
}

static void read_row(struct query *query, void *into)
{
	autobuffer struct buffer seed = { 0 };
	struct sandbox_row *row = into;

	*row = (struct sandbox_row){
		.account = db_integer(query, 2),
		.ephemeral = db_integer(query, 6),
		.created_ns = db_integer(query, 11),
		.walls = db_integer(query, 12),
		.state = SANDBOX_CRASHED, /* so that one in a state unknown to us keeps its disk */
		.expires_ns = db_integer(query, 15),
		.ssh_port = db_integer(query, 16),
		.epoch = db_integer(query, 20),
		.is_moving = *db_text(query, 21),
		.moves_paused = text_equal(db_text(query, 21), "paused"),
		.upload = { db_integer(query, 22), db_integer(query, 23) },
	};
	db_copy_text(row->node, query, 19);
	if (unseal_bytes(db_text(query, 17), &seed) && seed.len == sizeof(row->ssh_seed))
		memcpy(row->ssh_seed, seed.data, seed.len);
	else
		random_bytes(row->ssh_seed,
			     sizeof(row->ssh_seed)); /* never one that can be guessed */
	db_copy_text(row->id, query, 1);
	db_copy_text(row->name, query, 3);
	spec_parse(&row->spec, db_text(query, 4), db_text(query, 18));
	db_copy_text(row->machine_id, query, 5);
	db_copy_text(row->parent_id, query, 7);
	db_copy_text(row->snapshot_id, query, 8);
	db_copy_text(row->request_key, query, 9);
	db_copy_text(row->request_hash, query, 10);
	db_copy_text(row->state_reason, query, 14);
	for (unsigned i = 0; i < SANDBOX_STATES; i++)
		if (text_equal(sandbox_state_name(i), db_text(query, 13)))
			row->state = i;
}

int sandbox_rows_get_any(struct store *store, const char *id, struct sandbox_row *row,
			 struct error *err)
{
	return db_first(db_query(store, err, SELECT "WHERE id = ?", "t", id), read_row, row, err);
}

int sandbox_rows_get(struct store *store, const char *id, struct sandbox_row *row,
		     struct error *err)
{
	return db_first(
		db_query(store, err, SELECT "WHERE id = ? AND state != 'deleting'", "t", id),
		read_row, row, err);
}

int sandbox_rows_find(struct store *store, int64_t account, const char *id_or_name,
		      struct sandbox_row *row, struct error *err)
{
	const char *sql =
		is_machine_id(id_or_name) ? SELECT VISIBLE "id = ?2" : SELECT VISIBLE "name = ?2";

	return db_first(db_query(store, err, sql, "it", account, id_or_name), read_row, row, err);
}

void sandbox_rows_read_listed(const struct listed_sandbox *listed, struct sandbox_row *row)
{
	read_row(listed->query, row);
}

static json_t *item(struct query *query, struct page *page)
{
	/* The columns that an UPDATE can change, but for the secrets. */
	static const int texts[] = { 3, 4, 13, 14, 19, 21 }, numbers[] = { 12, 15, 16, 22, 23 };
	autobuffer struct buffer stamp = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		buffer_append(&stamp, &(int64_t){ db_integer(query, numbers[i]) }, sizeof(int64_t));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *text = db_text(query, texts[i]);

		buffer_append(&stamp, text, strlen(text) + 1);
	}
	return page->to_json(
		page->context,
		&(struct listed_sandbox){ db_text(query, 1), db_text(query, 19), stamp, query });
}

int sandbox_rows_list(struct store *store, int64_t account, const char *labels, struct reach reach,
		      struct page *page, struct error *err)
{
#define LIST(has_labels)                                           \
	SELECT VISIBLE "serial > ?2 AND (?3 = '[]' OR " has_labels \
		       ") AND " SQL_IS_IN_REACH("id") " ORDER BY serial"
	const char *sql =
		store_is_shared(store)
			? LIST("has_labels(spec, ?3)")
			: LIST("NOT EXISTS (SELECT 1 FROM json_each(?3) w WHERE NOT EXISTS ("
			       " SELECT 1 FROM json_each(spec, '$.labels') l WHERE l.key = w.value "
			       "->> 0"
			       " AND l.value = coalesce(w.value ->> 1, l.value)))");

	return db_list(db_query(store, err, sql, "iittttt", account, page->cursor, labels,
				reach.sandboxes, reach.environments, reach.tool_key, reach.mark),
		       item, page, err);
}

json_t *sandbox_rows_ids(struct store *store, int64_t account, struct error *err)
{
	static const char sql[] = "SELECT id FROM sandboxes WHERE node = own_node() "
				  "AND ? IN (0, account) ORDER BY serial";

	return db_texts(db_query(store, err, sql, "i", account), err);
}

json_t *sandbox_rows_in_use(struct store *store, struct error *err)
{
	static const char sql[] = "SELECT id FROM sandboxes WHERE node = own_node() "
				  "AND (ephemeral != 0 OR NOT " SQL_AT_REST ")";

	return db_texts(db_query(store, err, sql, ""), err);
}

json_t *sandbox_rows_moving(struct store *store, struct error *err)
{
	static const char sql[] = "SELECT id FROM sandboxes WHERE moving_as IS NOT NULL "
				  "AND state != 'deleting' AND " SQL_IN_OUR_CARE;

	return db_texts(db_query(store, err, sql, ""), err);
}

int64_t sandbox_rows_count_up(struct store *store, int64_t account, struct error *err)
{
	static const char sql[] = "SELECT sum(up) FROM holdings WHERE account = ?";

	return db_count(store, err, sql, "i", account);
}

json_t *sandbox_rows_of_request(struct store *store, int64_t account, const char *mark,
				const char *key, struct error *err)
{
	static const char sql[] = "SELECT id FROM sandboxes " VISIBLE
				  "request_key = ?2 AND coalesce(mark, '') = ?3 ORDER BY serial";

	return db_texts(db_query(store, err, sql, "itt", account, key, mark), err);
}

json_t *sandbox_rows_with_environment(struct store *store, int64_t account, const char *id,
				      struct error *err)
{
	static const char sql[] =
		"SELECT id, name, state_reason AS `stateReason` FROM sandboxes " VISIBLE
		"environment_id = ?2";

	return db_records(db_query(store, err, sql, "it", account, id), err);
}
