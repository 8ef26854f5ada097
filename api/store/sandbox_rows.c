#include "api/store/sandbox_rows.h"

#include <stdio.h>

#include "lib/cleanup.h"
#include "lib/text.h"

#define COLUMNS                                                                                 \
	"id, account, name, image, cpus, memory_mib, env, machine_id, cold, ephemeral, state, " \
	"state_reason, created_ns, options, walls"
#define SELECT "SELECT " COLUMNS ", serial FROM sandboxes "

static const char *const state_names[] = {
	[SANDBOX_CREATING] = "creating", [SANDBOX_RUNNING] = "running",
	[SANDBOX_STOPPED] = "stopped",	 [SANDBOX_CRASHED] = "crashed",
	[SANDBOX_DELETING] = "deleting",
};

const char *sandbox_state_name(enum sandbox_state state)
{
	return state_names[state];
}

void sandbox_row_free(struct sandbox_row *row)
{
	json_decref(row->env);
	row->env = NULL;
}

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

int sandbox_rows_insert(sqlite3 *db, const struct sandbox_row *row, struct error *err)
{
	autofree char *env = json_dumps(row->env, JSON_COMPACT);
	autojson json_t *options = sandbox_options_to_json(&row->options);
	autofree char *options_text = json_dumps(options, JSON_COMPACT);

	return db_commit(db_query(db, err,
				  "INSERT INTO sandboxes (" COLUMNS ") "
				  "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?)",
				  "tittiittiititi", row->id, row->account, or_null(row->name),
				  row->image, (int64_t)row->cpus, row->memory_mib, env,
				  row->machine_id, (int64_t)row->cold, (int64_t)row->ephemeral,
				  state_names[row->state], row->created_ns, options_text,
				  (int64_t)row->walls),
			 false, err);
}

int sandbox_rows_update(sqlite3 *db, const struct sandbox_row *row, struct error *err)
{
	return db_commit(db_query(db, err,
				  "UPDATE sandboxes SET state = ?1, state_reason = ?2, walls = ?4, "
				  "name = iif(?1 = 'deleting', NULL, name) WHERE id = ?3",
				  "ttti", state_names[row->state], or_null(row->state_reason),
				  row->id, (int64_t)row->walls),
			 !row->ephemeral, err);
}

int sandbox_rows_delete(sqlite3 *db, const char *id, struct error *err)
{
	return db_commit(db_query(db, err, "DELETE FROM sandboxes WHERE id = ?", "t", id), false,
			 err);
}

sqlite3_stmt *sandbox_rows_find(sqlite3 *db, int64_t account, const char *id_or_name,
				struct error *err)
{
	const char *sql = is_machine_id(id_or_name) ? SELECT
				  "WHERE account = ? AND id = ? AND state != 'deleting'"
						    : SELECT "WHERE account = ? AND name = ?";

	return db_query(db, err, sql, "it", account, id_or_name);
}

sqlite3_stmt *sandbox_rows_page(sqlite3 *db, int64_t account, int64_t after_serial, int64_t limit,
				struct error *err)
{
	return db_query(db, err,
			SELECT "WHERE account = ? AND serial > ? AND state != 'deleting' "
			       "ORDER BY serial LIMIT ?",
			"iii", account, after_serial, limit);
}

sqlite3_stmt *sandbox_rows_all(sqlite3 *db, struct error *err)
{
	return db_query(db, err, SELECT "ORDER BY serial", "");
}

static const char *text_at(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column) ?: "";
}

#define copy_text(array, statement, column) \
	snprintf(array, sizeof(array), "%s", text_at(statement, column))

int sandbox_rows_next(sqlite3_stmt *statement, struct sandbox_row *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found <= 0)
		return found;
	*row = (struct sandbox_row){
		.account = sqlite3_column_int64(statement, 1),
		.cpus = sqlite3_column_int(statement, 4),
		.memory_mib = sqlite3_column_int64(statement, 5),
		.env = json_loads(text_at(statement, 6), 0, NULL) ?: json_object(),
		.cold = sqlite3_column_int(statement, 8),
		.ephemeral = sqlite3_column_int(statement, 9),
		.state = SANDBOX_CRASHED, /* so that one in a state unknown to us keeps its disk */
		.created_ns = sqlite3_column_int64(statement, 12),
		.walls = sqlite3_column_int(statement, 14),
		.serial = sqlite3_column_int64(statement, 15),
	};

	autojson json_t *options = json_loads(text_at(statement, 13), 0, NULL);
	struct fields f = fields_begin(options, err);

	sandbox_options_read(&f, &row->options);
	copy_text(row->id, statement, 0);
	copy_text(row->name, statement, 2);
	copy_text(row->image, statement, 3);
	copy_text(row->machine_id, statement, 7);
	copy_text(row->state_reason, statement, 11);
	for (size_t i = 0; i < ARRAY_SIZE(state_names); i++)
		if (text_equal(state_names[i], text_at(statement, 10)))
			row->state = i;
	return 1;
}
