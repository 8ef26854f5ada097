#include "api/store/account_rows.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fields.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define SELECT                                                                            \
	"SELECT id, public_id, name, state, created_ns, closed_ns, is_operator, quotas, " \
	"zero_retention, snapshots_off, monitoring_off, default_environment FROM accounts WHERE "

const char *const quota_names[QUOTA_KINDS] = { "sandboxes",	     "cpus",
					       "memoryMib",	     "diskMib",
					       "requestsPerMinute",  "bandwidthMbit",
					       "diskBytesPerSecond", "diskOpsPerSecond" };

static const char *const state_names[] = { "open", "closed", "erased" };

const char *account_state_name(enum account_state state)
{
	return state_names[state];
}

json_t *account_quotas_to_json(const uint64_t quotas[QUOTA_KINDS])
{
	json_t *object = json_object();

	for (unsigned i = 0; i < QUOTA_KINDS; i++)
		json_object_set_new(object, quota_names[i],
				    quotas[i] ? json_integer(quotas[i]) : json_null());
	return object;
}

int account_rows_insert(sqlite3 *db, struct account_row *row, struct error *err)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	row->created_ns = clock_wall_ns();
	if (db_commit(
		    db_query(db, err,
			     "INSERT INTO accounts (public_id, name, created_ns) VALUES (?, ?, ?)",
			     "tti", row->id, row->name, row->created_ns),
		    true, err) < 0)
		return -1;
	row->serial = sqlite3_last_insert_rowid(db);
	return account_rows_update(db, row, err);
}

int account_rows_update(sqlite3 *db, const struct account_row *row, struct error *err)
{
	autojson json_t *quotas = account_quotas_to_json(row->quotas);
	autofree char *text = json_dumps(quotas, JSON_COMPACT);

	return db_commit(db_query(db, err,
				  "UPDATE accounts SET is_operator = ?, quotas = ?, zero_retention "
				  "= ?, snapshots_off = ?, monitoring_off = ?, default_environment "
				  "= ? WHERE id = ?",
				  "itiiiti", (int64_t)row->is_operator, text,
				  (int64_t)row->zero_retention, (int64_t)row->snapshots_off,
				  (int64_t)row->monitoring_off,
				  text_or_null(row->default_environment), row->serial),
			 true, err);
}

void account_rows_read(sqlite3_stmt *statement, struct account_row *row)
{
	autojson json_t *quotas = json_loads(db_text(statement, 7), 0, NULL);

	*row = (struct account_row){
		.serial = sqlite3_column_int64(statement, 0),
		.state = ACCOUNT_CLOSED,
		.created_ns = sqlite3_column_int64(statement, 4),
		.closed_ns = sqlite3_column_int64(statement, 5),
		.is_operator = sqlite3_column_int(statement, 6),
		.zero_retention = sqlite3_column_int(statement, 8),
		.snapshots_off = sqlite3_column_int(statement, 9),
		.monitoring_off = sqlite3_column_int(statement, 10),
	};
	db_copy_text(row->id, statement, 1);
	db_copy_text(row->name, statement, 2);
	db_copy_text(row->default_environment, statement, 11);
	for (size_t i = 0; i < ARRAY_SIZE(state_names); i++)
		if (text_equal(state_names[i], db_text(statement, 3)))
			row->state = i;
	for (unsigned i = 0; i < QUOTA_KINDS; i++)
		row->quotas[i] = json_integer_value(json_object_get(quotas, quota_names[i]));
}

/* Frees the statement. */
static int read_first(sqlite3_stmt *statement, struct account_row *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found > 0)
		account_rows_read(statement, row);
	sqlite3_finalize(statement);
	return found;
}

int account_rows_get(sqlite3 *db, int64_t serial, struct account_row *row, struct error *err)
{
	return read_first(db_query(db, err, SELECT "id = ?", "i", serial), row, err);
}

int account_rows_find(sqlite3 *db, const char *id_or_name, struct account_row *row,
		      struct error *err)
{
	return read_first(db_query(db, err, SELECT "?1 IN (public_id, name)", "t", id_or_name), row,
			  err);
}

sqlite3_stmt *account_rows_after(sqlite3 *db, int64_t cursor, struct error *err)
{
	return db_query(db, err, SELECT "id > ? ORDER BY id", "i", cursor);
}
