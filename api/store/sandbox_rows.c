#include "api/store/sandbox_rows.h"

#include "api/model/seal.h"
#include "api/store/db.h"

#define COLUMNS                                                                                  \
	"id, account, name, spec, machine_id, ephemeral, parent_id, snapshot_id, request_key, "  \
	"request_hash, created_ns, walls, state, state_reason, expires_ns, ssh_port, ssh_seed, " \
	"secrets"
#define SELECT "SELECT serial, " COLUMNS " FROM sandboxes "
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

int sandbox_rows_update(struct store *store, const struct sandbox_row *row, struct error *err)
{
	return db_change(
		store, row->ephemeral ? QUICK : DURABLE, err,
		"UPDATE sandboxes SET walls = ?, expires_ns = ?, ssh_port = ? WHERE id = ?", "iiit",
		(int64_t)row->walls, row->expires_ns, (int64_t)row->ssh_port, row->id);
}

int sandbox_rows_set_state(struct store *store, const struct sandbox_row *row, uint64_t since_ns,
			   struct error *err)
{
	static const char sql[] =
		"UPDATE sandboxes SET state = ?2, state_reason = ?3, walls = ?4, expires_ns = ?5, "
		"ssh_port = ?6, name = iif(?2 = 'deleting', NULL, name), "
		"since_ns = iif(state = ?2, since_ns, ?7) WHERE id = ?1";
	unsigned change =
		(row->ephemeral ? QUICK : DURABLE) | (row->state == SANDBOX_DELETING ? FREEING : 0);

	return db_change(store, change, err, sql, "tttiiii", row->id,
			 sandbox_state_name(row->state), text_or_null(row->state_reason),
			 (int64_t)row->walls, row->expires_ns, (int64_t)row->ssh_port, since_ns);
}

int sandbox_rows_set_spec(struct store *store, const char *id, const struct sandbox_spec *spec,
			  struct error *err)
{
	autofree char *text = spec_serialize(spec), *secrets = spec_serialize_secrets(spec);

	return db_change(store, DURABLE, err,
			 "UPDATE sandboxes SET spec = ?, secrets = ? WHERE id = ?", "ttt", text,
			 secrets, id);
}

int sandbox_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, FREEING, err, "DELETE FROM sandboxes WHERE id = ?", "t", id);
}

static void read_row(sqlite3_stmt *statement, void *into)
{
	autobuffer struct buffer seed = { 0 };
	struct sandbox_row *row = into;

	*row = (struct sandbox_row){
		.account = sqlite3_column_int64(statement, 2),
		.ephemeral = sqlite3_column_int(statement, 6),
		.created_ns = sqlite3_column_int64(statement, 11),
		.walls = sqlite3_column_int(statement, 12),
		.state = SANDBOX_CRASHED, /* so that one in a state unknown to us keeps its disk */
		.expires_ns = sqlite3_column_int64(statement, 15),
		.ssh_port = sqlite3_column_int(statement, 16),
	};
	if (unseal_bytes(db_text(statement, 17), &seed) && seed.len == sizeof(row->ssh_seed))
		memcpy(row->ssh_seed, seed.data, seed.len);
	else
		random_bytes(row->ssh_seed,
			     sizeof(row->ssh_seed)); /* never one that can be guessed */
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
	spec_parse(&row->spec, db_text(statement, 4), db_text(statement, 18));
	db_copy_text(row->machine_id, statement, 5);
	db_copy_text(row->parent_id, statement, 7);
	db_copy_text(row->snapshot_id, statement, 8);
	db_copy_text(row->request_key, statement, 9);
	db_copy_text(row->request_hash, statement, 10);
	db_copy_text(row->state_reason, statement, 14);
	for (unsigned i = 0; i < SANDBOX_STATES; i++)
		if (text_equal(sandbox_state_name(i), db_text(statement, 13)))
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
	read_row(listed->statement, row);
}

static json_t *item(sqlite3_stmt *statement, struct page *page)
{
	/* All that an UPDATE sets: name, spec, state, state_reason; walls, expires_ns, ssh_port. */
	static const int texts[] = { 3, 4, 13, 14 }, numbers[] = { 12, 15, 16 };
	autobuffer struct buffer stamp = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		buffer_append(&stamp, &(int64_t){ sqlite3_column_int64(statement, numbers[i]) },
			      sizeof(int64_t));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *text = db_text(statement, texts[i]);

		buffer_append(&stamp, text, strlen(text) + 1);
	}
	return page->to_json(page->context,
			     &(struct listed_sandbox){ db_text(statement, 1), stamp, statement });
}

int sandbox_rows_list(struct store *store, int64_t account, const char *labels, struct reach reach,
		      struct page *page, struct error *err)
{
	static const char sql[] = SELECT VISIBLE
		"serial > ?2 AND (?3 = '[]' OR NOT EXISTS (SELECT 1 FROM json_each(?3) w WHERE NOT "
		"EXISTS ("
		" SELECT 1 FROM json_each(spec, '$.labels') l WHERE l.key = w.value ->> 0"
		" AND l.value = coalesce(w.value ->> 1, l.value)))) "
		"AND " SQL_IS_IN_REACH("id") " ORDER BY serial";

	return db_list(db_query(store, err, sql, "iittttt", account, page->cursor, labels,
				reach.sandboxes, reach.environments, reach.tool_key, reach.mark),
		       item, page, err);
}

json_t *sandbox_rows_ids(struct store *store, int64_t account, struct error *err)
{
	return db_texts(db_query(store, err,
				 "SELECT id FROM sandboxes WHERE ? IN (0, account) ORDER BY serial",
				 "i", account),
			err);
}

json_t *sandbox_rows_of_request(struct store *store, int64_t account, const char *mark,
				const char *key, struct error *err)
{
	static const char sql[] =
		"SELECT id FROM sandboxes " VISIBLE
		"request_key = ?2 AND coalesce(spec ->> '$.mark', '') = ?3 ORDER BY serial";

	return db_texts(db_query(store, err, sql, "itt", account, key, mark), err);
}

json_t *sandbox_rows_with_environment(struct store *store, int64_t account, const char *id,
				      struct error *err)
{
	static const char sql[] =
		"SELECT id, name, state_reason AS stateReason FROM sandboxes " VISIBLE
			SQL_ENVIRONMENT_ID " = ?2";

	return db_records(db_query(store, err, sql, "it", account, id), err);
}
