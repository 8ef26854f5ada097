#include "api/store/port_rows.h"

#include "api/store/seal.h"

int port_rows_put(sqlite3 *db, const struct port_row *row, struct error *err)
{
	return db_commit(db_query(db, err,
				  "REPLACE INTO hosted_ports (label, sandbox_id, port, token, "
				  "is_public, wakes, created_ns, is_from_inside) "
				  "VALUES (?, ?, ?, seal(?), ?, ?, ?, ?)",
				  "ttitiiii", row->label, row->sandbox_id, (int64_t)row->port,
				  row->token, (int64_t)row->is_public, (int64_t)row->wakes,
				  row->created_ns, (int64_t)row->is_from_inside),
			 true, err);
}

int port_rows_delete(sqlite3 *db, const char *label, struct error *err)
{
	return db_commit(db_query(db, err, "DELETE FROM hosted_ports WHERE label = ?", "t", label),
			 true, err);
}

sqlite3_stmt *port_rows_all(sqlite3 *db, struct error *err)
{
	return db_query(
		db, err,
		"SELECT label, sandbox_id, account, port, token, is_public, wakes, p.created_ns, "
		"is_from_inside FROM hosted_ports p JOIN sandboxes ON id = sandbox_id WHERE state "
		"!= 'deleting'",
		"");
}

int port_rows_next(sqlite3_stmt *statement, struct port_row *row, struct error *err)
{
	int found = db_step(statement, err);

	if (found <= 0)
		return found;
	*row = (struct port_row){
		.account = sqlite3_column_int64(statement, 2),
		.port = sqlite3_column_int(statement, 3),
		.is_public = sqlite3_column_int(statement, 5),
		.wakes = sqlite3_column_int(statement, 6),
		.is_from_inside = sqlite3_column_int(statement, 8),
		.created_ns = sqlite3_column_int64(statement, 7),
	};
	db_copy_text(row->label, statement, 0);
	db_copy_text(row->sandbox_id, statement, 1);

	autobuffer struct buffer token = { 0 };

	if (!unseal_bytes(db_text(statement, 4), &token))
		return error_set(err, 0, "the token of the hosted port %s is damaged", row->label);
	snprintf(row->token, sizeof(row->token), "%s", buffer_text(&token));
	return found;
}
