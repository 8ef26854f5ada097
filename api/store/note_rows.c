#include "api/store/note_rows.h"

#include "api/store/db.h"

json_t *note_rows_get(struct store *store, struct note_name name)
{
	struct error ignored;
	autoquery struct query *query = db_query(
		store, &ignored,
		"SELECT body FROM notes WHERE kind = ? AND name = ? AND ?3 IN (0, account)", "tti",
		name.kind, name.name, name.account);

	return db_step(query, &ignored) > 0 ? json_loads(db_text(query, 0), 0, NULL) : NULL;
}

int note_rows_put(struct store *store, struct note_name name, const char *sandbox_id,
		  const json_t *body, struct error *err)
{
	autofree char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;

	if (!body)
		return db_change(store, DURABLE | FREEING, err,
				 "DELETE FROM notes WHERE kind = ? AND name = ? AND account = ?",
				 "tti", name.kind, name.name, name.account);
	return db_change(
		store, DURABLE, err,
		"INSERT INTO notes (kind, name, account, sandbox_id, body) VALUES (?, ?, "
		"?, ?, ?) ON CONFLICT (kind, name, account) DO UPDATE SET body = excluded.body",
		"ttitt", name.kind, name.name, name.account, sandbox_id, text);
}

json_t *note_rows_list(struct store *store, int64_t account, const char *kind, struct error *err)
{
	static const char sql[] =
		"SELECT name, body FROM (SELECT * FROM notes WHERE kind = ? AND ?2 IN (0, account)"
		" ORDER BY serial DESC LIMIT 10000) n ORDER BY serial";
	autoquery struct query *query = db_query(store, err, sql, "ti", kind, account);
	autojson json_t *all = json_object();
	int step;

	while ((step = db_step(query, err)) > 0)
		json_object_set_new(all, db_text(query, 0), json_loads(db_text(query, 1), 0, NULL));
	return step < 0 ? NULL : json_incref(all);
}
