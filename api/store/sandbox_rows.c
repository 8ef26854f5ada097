#include "api/store/sandbox_rows.h"

#include "api/store/seal.h"
#include "lib/base/cleanup.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define COLUMNS                                                                                  \
	"id, account, name, spec, machine_id, ephemeral, parent_id, snapshot_id, request_key, "  \
	"request_hash, created_ns, walls, state, state_reason, expires_ns, ssh_port, ssh_seed, " \
	"secrets"
#define SELECT "SELECT serial, " COLUMNS " FROM sandboxes "
#define SELECT_VISIBLE SELECT "WHERE account = ?1 AND state != 'deleting' AND "

static const char *const state_names[] = {
	[SANDBOX_CREATING] = "creating", [SANDBOX_RUNNING] = "running",
	[SANDBOX_PAUSED] = "paused",	 [SANDBOX_STOPPED] = "stopped",
	[SANDBOX_CRASHED] = "crashed",	 [SANDBOX_DELETING] = "deleting",
};

const char *sandbox_state_name(enum sandbox_state state)
{
	return state_names[state];
}

void sandbox_row_draw_identity(struct sandbox_row *row)
{
	random_hex(row->machine_id, sizeof(row->machine_id) - 1);
	random_bytes(row->ssh_seed, sizeof(row->ssh_seed));
}

void sandbox_row_free(struct sandbox_row *row)
{
	spec_free(&row->spec);
}

static int insert(sqlite3 *db, const struct sandbox_row *row, const char *spec, const char *secrets,
		  struct error *err)
{
	autofree char *seed = seal_bytes(row->ssh_seed, sizeof(row->ssh_seed));

	return db_commit(
		db_query(db, err,
			 "INSERT INTO sandboxes (" COLUMNS ") "
			 "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?)",
			 "titttittttiitiibt", row->id, row->account, text_or_null(row->name), spec,
			 row->machine_id, (int64_t)row->ephemeral, text_or_null(row->parent_id),
			 text_or_null(row->snapshot_id), text_or_null(row->request_key),
			 text_or_null(row->request_hash), row->created_ns, (int64_t)row->walls,
			 state_names[row->state], row->expires_ns, (int64_t)row->ssh_port, seed,
			 strlen(seed), secrets),
		false, err);
}

int sandbox_rows_insert(sqlite3 *db, const struct sandbox_row *rows, unsigned count,
			struct error *err)
{
	autofree char *spec = spec_serialize(&rows->spec);
	autofree char *secrets = spec_serialize_secrets(&rows->spec);

	for (unsigned i = 0; i < count; i++)
		if (insert(db, &rows[i], spec, secrets, err) < 0)
			return -1;
	return 0;
}

int sandbox_rows_update(sqlite3 *db, const struct sandbox_row *row, struct error *err)
{
	sqlite3_stmt *update = db_query(
		db, err,
		"UPDATE sandboxes SET state = ?2, state_reason = ?3, walls = ?4, "
		"expires_ns = ?5, ssh_port = ?6, name = iif(?2 = 'deleting', NULL, name), "
		"since_ns = iif(state = ?2, since_ns, now_ns()) WHERE id = ?1",
		"tttiii", row->id, state_names[row->state], text_or_null(row->state_reason),
		(int64_t)row->walls, row->expires_ns, (int64_t)row->ssh_port);

	return row->state == SANDBOX_DELETING ? db_commit_deletion(update, !row->ephemeral, err)
					      : db_commit(update, !row->ephemeral, err);
}

int sandbox_rows_set_spec(sqlite3 *db, const char *id, const struct sandbox_spec *spec,
			  struct error *err)
{
	autofree char *text = spec_serialize(spec), *secrets = spec_serialize_secrets(spec);

	return db_commit(db_query(db, err,
				  "UPDATE sandboxes SET spec = ?, secrets = ? WHERE id = ?", "ttt",
				  text, secrets, id),
			 true, err);
}

int sandbox_rows_delete(sqlite3 *db, const char *id, struct error *err)
{
	return db_commit_deletion(db_query(db, err, "DELETE FROM sandboxes WHERE id = ?", "t", id),
				  false, err);
}

sqlite3_stmt *sandbox_rows_find(sqlite3 *db, int64_t account, const char *id_or_name,
				struct error *err)
{
	const char *sql =
		is_machine_id(id_or_name) ? SELECT_VISIBLE "id = ?2" : SELECT_VISIBLE "name = ?2";

	return db_query(db, err, sql, "it", account, id_or_name);
}

sqlite3_stmt *sandbox_rows_by_request(sqlite3 *db, int64_t account, const char *key,
				      struct error *err)
{
	return db_query(db, err, SELECT_VISIBLE "request_key = ?2 ORDER BY serial", "it", account,
			key);
}

sqlite3_stmt *sandbox_rows_after(sqlite3 *db, int64_t account, int64_t cursor,
				 const struct sandbox_filter *filter, struct error *err)
{
	return db_query(
		db, err,
		SELECT_VISIBLE
		"serial > ?2 AND NOT EXISTS (SELECT 1 FROM json_each(?3) w WHERE NOT EXISTS ("
		"  SELECT 1 FROM json_each(spec, '$.labels') l WHERE l.key = w.value ->> 0"
		"  AND l.value = coalesce(w.value ->> 1, l.value))) AND " SQL_IS_IN_REACH(
			"id", "?4", "?5", "?6") " ORDER BY serial",
		"iitttt", account, cursor, filter->labels, filter->reach.sandboxes,
		filter->reach.environments, filter->reach.tool_key);
}

int sandbox_rows_get(sqlite3 *db, const char *id, struct sandbox_row *row, struct error *err)
{
	autofinalize sqlite3_stmt *query =
		db_query(db, err, SELECT "WHERE id = ? AND state != 'deleting'", "t", id);

	return sandbox_rows_next(query, row, err);
}

sqlite3_stmt *sandbox_rows_all(sqlite3 *db, struct error *err)
{
	return db_query(db, err, SELECT "ORDER BY serial", "");
}

void sandbox_rows_read(sqlite3_stmt *statement, struct sandbox_row *row)
{
	*row = (struct sandbox_row){
		.account = sqlite3_column_int64(statement, 2),
		.ephemeral = sqlite3_column_int(statement, 6),
		.created_ns = sqlite3_column_int64(statement, 11),
		.walls = sqlite3_column_int(statement, 12),
		.state = SANDBOX_CRASHED, /* so that one in a state unknown to us keeps its disk */
		.expires_ns = sqlite3_column_int64(statement, 15),
		.ssh_port = sqlite3_column_int(statement, 16),
	};

	autobuffer struct buffer seed = { 0 };

	if (unseal_bytes(db_text(statement, 17), &seed) && seed.len == sizeof(row->ssh_seed))
		memcpy(row->ssh_seed, seed.data, seed.len);
	else
		random_bytes(row->ssh_seed,
			     sizeof(row->ssh_seed)); /* never one that can be guessed */
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 3);
	spec_parse(&row->spec, db_text(statement, 4));
	spec_parse_secrets(&row->spec, db_text(statement, 18));
	db_copy_text(row->machine_id, statement, 5);
	db_copy_text(row->parent_id, statement, 7);
	db_copy_text(row->snapshot_id, statement, 8);
	db_copy_text(row->request_key, statement, 9);
	db_copy_text(row->request_hash, statement, 10);
	db_copy_text(row->state_reason, statement, 14);
	for (size_t i = 0; i < ARRAY_SIZE(state_names); i++)
		if (text_equal(state_names[i], db_text(statement, 13)))
			row->state = i;
}

int sandbox_rows_next(sqlite3_stmt *statement, struct sandbox_row *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found > 0)
		sandbox_rows_read(statement, row);
	return found;
}
