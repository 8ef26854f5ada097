#include "api/store/port_rows.h"

#include "api/model/seal.h"
#include "api/store/db.h"

#define SELECT                                                                                \
	"SELECT label, sandbox_id, account, port, token, is_public, wakes, p.created_ns, "    \
	"is_from_inside, is_localhost FROM hosted_ports p JOIN sandboxes ON id = sandbox_id " \
	"WHERE state != 'deleting' AND "

int port_rows_put(struct store *store, const struct port_row *row, struct error *err)
{
	return db_change(store, DURABLE, err,
			 "REPLACE INTO hosted_ports (label, sandbox_id, port, token, is_public, "
			 "wakes, created_ns, is_from_inside, is_localhost) "
			 "VALUES (?, ?, ?, seal(?), ?, ?, ?, ?, ?)",
			 "ttitiiiii", row->label, row->sandbox_id, (int64_t)row->port, row->token,
			 (int64_t)row->is_public, (int64_t)row->wakes, row->created_ns,
			 (int64_t)row->is_from_inside, (int64_t)row->is_localhost);
}

int port_rows_delete(struct store *store, const char *label, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err, "DELETE FROM hosted_ports WHERE label = ?",
			 "t", label);
}

int port_rows_delete_from_inside(struct store *store, const char *sandbox_id, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err,
			 "DELETE FROM hosted_ports WHERE sandbox_id = ? AND is_from_inside", "t",
			 sandbox_id)
		       ?: sqlite3_changes(store->db);
}

static int read_row(sqlite3_stmt *statement, struct port_row *row, struct error *err)
{
	autobuffer struct buffer token = { 0 };

	*row = (struct port_row){
		.account = sqlite3_column_int64(statement, 2),
		.port = sqlite3_column_int(statement, 3),
		.is_public = sqlite3_column_int(statement, 5),
		.wakes = sqlite3_column_int(statement, 6),
		.created_ns = sqlite3_column_int64(statement, 7),
		.is_from_inside = sqlite3_column_int(statement, 8),
		.is_localhost = sqlite3_column_int(statement, 9),
	};
	db_copy_text(row->label, statement, 0);
	db_copy_text(row->sandbox_id, statement, 1);
	if (!unseal_bytes(db_text(statement, 4), &token))
		return error_set(err, 0, "the token of the hosted port %s is damaged", row->label);
	copy_text(row->token, buffer_text(&token));
	return 0;
}

int port_rows_list(struct store *store, const char *sandbox_id, int64_t account,
		   struct port_list *list, struct error *err)
{
	const char *sql = sandbox_id ? SELECT "id = ?1 ORDER BY port"
				     : SELECT "?2 IN (0, account) ORDER BY port";
	autofinalize sqlite3_stmt *query = db_query(store, err, sql, "ti", sandbox_id, account);
	int found;

	while ((found = db_step(query, err)) > 0) {
		list->all = xrealloc(list->all, (list->count + 1) * sizeof(*list->all));
		if (read_row(query, &list->all[list->count++], err) < 0)
			return -1;
	}
	return found;
}
