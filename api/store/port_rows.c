#include "api/store/port_rows.h"

#include "api/model/seal.h"
#include "api/store/db.h"

#define SELECT                                                                                \
	"SELECT label, sandbox_id, account, port, token, is_public, wakes, p.created_ns, "    \
	"is_from_inside, is_localhost FROM hosted_ports p JOIN sandboxes ON id = sandbox_id " \
	"WHERE state != 'deleting' AND "

int port_rows_put(struct store *store, const struct port_row *row, struct error *err)
{
	autofree char *token = seal_text(row->token);

	return db_change(store, DURABLE, err,
			 "INSERT INTO hosted_ports (label, sandbox_id, port, token, is_public, "
			 "wakes, created_ns, is_from_inside, is_localhost) "
			 "VALUES (?, ?, ?, ?, ?5, ?6, ?, ?8, ?9) ON CONFLICT (label) DO UPDATE "
			 "SET is_public = ?5, wakes = ?6, is_from_inside = ?8, is_localhost = ?9",
			 "ttitiiiii", row->label, row->sandbox_id, (int64_t)row->port, token,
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
			 "DELETE FROM hosted_ports WHERE sandbox_id = ? AND is_from_inside != 0",
			 "t", sandbox_id)
		       ?: store->changed;
}

static int read_row(struct query *query, struct port_row *row, struct error *err)
{
	autobuffer struct buffer token = { 0 };

	*row = (struct port_row){
		.account = db_integer(query, 2),
		.port = db_integer(query, 3),
		.is_public = db_integer(query, 5),
		.wakes = db_integer(query, 6),
		.created_ns = db_integer(query, 7),
		.is_from_inside = db_integer(query, 8),
		.is_localhost = db_integer(query, 9),
	};
	db_copy_text(row->label, query, 0);
	db_copy_text(row->sandbox_id, query, 1);
	if (!unseal_bytes(db_text(query, 4), &token))
		return error_set(err, 0, "the token of the hosted port %s is damaged", row->label);
	copy_text(row->token, buffer_text(&token));
	return 0;
}

int port_rows_list(struct store *store, const char *sandbox_id, int64_t account,
		   struct port_list *list, struct error *err)
{
	const char *sql = sandbox_id ? SELECT "id = ?1 ORDER BY port"
			  : account  ? SELECT "account = ?2 ORDER BY port"
				     : SELECT "node = own_node() ORDER BY port";
	autoquery struct query *query = db_query(store, err, sql, "ti", sandbox_id, account);
	int found;

	while ((found = db_step(query, err)) > 0) {
		list->all = xrealloc(list->all, (list->count + 1) * sizeof(*list->all));
		if (read_row(query, &list->all[list->count++], err) < 0)
			return -1;
	}
	return found;
}

int port_rows_find(struct store *store, const char *label, struct port_row *row, struct error *err)
{
	autoquery struct query *query = db_query(store, err, SELECT "label = ?", "t", label);
	int found = db_step(query, err);

	return found > 0 ? read_row(query, row, err) ?: 1 : found;
}
