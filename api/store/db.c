#include "api/store/db.h"

#include <stdarg.h>

#include "api/model/seal.h"

/* Of the rows behind one page, whose size is their owner's choice. */
#define PAGE_BYTES_MAX MIB

void db_release(struct query *query)
{
	if (query)
		query->store->engine->close(query);
}

struct query *db_query(struct store *store, struct error *err, const char *sql, const char *types,
		       ...)
{
	struct value values[VALUES_MAX];
	unsigned count = 0;
	va_list args;

	va_start(args, types);
	for (; types[count]; count++) {
		values[count] = (struct value){ .type = types[count] };
		if (types[count] == 'i')
			values[count].number = va_arg(args, int64_t);
		else
			values[count].data = va_arg(args, const void *);
	}
	va_end(args);
	return store->engine->open(store, sql, values, count, err);
}

int db_step(struct query *query, struct error *err)
{
	return query ? query->store->engine->step(query, err) : -1;
}

int db_commit(struct store *store, unsigned change, struct query *query, struct error *err)
{
	int result;

	store->is_freeing = change & FREEING || (store->depth && store->is_freeing);
	store->access_changes += !!(change & OF_ACCESS);
	store->changed = store->returned = 0;
	if (!query)
		return -1;
	query->change = change;
	do {
		result = db_step(query, err);
		if (result > 0)
			store->returned = db_integer(query, 0);
	} while (result > 0 ||
		 (result < 0 && !(change & EXPENDABLE) && store_make_room(store, err)));
	if (result == 0)
		store->changed = store->engine->changed(query);
	db_release(query);
	return result;
}

static int take_steps(struct store *store, unsigned change, const char *const *steps,
		      const char *text, int64_t number, struct error *err)
{
	for (; *steps; steps++)
		if (db_change(store, change, err, *steps, "ti", text, number) < 0)
			return -1;
	return 0;
}

int db_change_in_steps(struct store *store, unsigned change, const char *const *steps,
		       const char *text, int64_t number, struct error *err)
{
	return store_atomically(store, err, take_steps(store, change, steps, text, number, err));
}

int64_t db_number(struct query *query, struct error *err)
{
	int found = db_step(query, err);
	int64_t number = found > 0 ? db_integer(query, 0) : found;

	db_release(query);
	return number;
}

int db_id(struct query *query, char id[MACHINE_ID_SIZE], struct error *err)
{
	int found = db_step(query, err);

	snprintf(id, MACHINE_ID_SIZE, "%s", found > 0 ? db_text(query, 0) : "");
	db_release(query);
	return found;
}

int db_first(struct query *query, db_reader *read, void *row, struct error *err)
{
	int found = db_step(query, err);

	if (found > 0)
		read(query, row);
	db_release(query);
	return found;
}

static json_t *read_field(struct query *query, int column, const char *name)
{
	enum column_kind kind = query->store->engine->kind(query, column);
	autobuffer struct buffer unsealed = { 0 };

	if (text_after(name, "time:"))
		return json_from_time(db_integer(query, column));
	if (text_after(name, "flag:"))
		return json_boolean(db_integer(query, column));
	if (text_after(name, "json:"))
		return json_loads(db_text(query, column), 0, NULL) ?: json_null();
	if (text_after(name, "sealed:")) {
		unseal_bytes(db_text(query, column), &unsealed);
		return json_from_text(buffer_text(&unsealed));
	}
	if (kind == COLUMN_INTEGER)
		return json_integer(db_integer(query, column));
	if (kind == COLUMN_REAL)
		return json_real(strtod(db_text(query, column), NULL));
	return json_from_text(query->store->engine->text(query, column));
}

static json_t *read_record(struct query *query, struct page *page)
{
	const struct engine *engine = query->store->engine;
	json_t *record = json_object();

	for (int i = 0; i < engine->columns(query); i++) {
		const char *name = engine->name(query, i), *colon = strchr(name, ':');

		if (!text_equal(name, "serial"))
			json_object_set_new(record, colon ? colon + 1 : name,
					    read_field(query, i, name));
	}
	return record;
}

static json_t *read_text(struct query *query, struct page *page)
{
	return json_from_text(db_text(query, 0));
}

static json_t *read_all(struct query *query, json_t *(*item)(struct query *, struct page *),
			struct error *err)
{
	autojson json_t *items = json_array();
	int found;

	while ((found = db_step(query, err)) > 0)
		json_array_append_new(items, item(query, NULL));
	db_release(query);
	return found < 0 ? NULL : json_incref(items);
}

json_t *db_texts(struct query *query, struct error *err)
{
	return read_all(query, read_text, err);
}

json_t *db_records(struct query *query, struct error *err)
{
	return read_all(query, read_record, err);
}

json_t *db_record(struct query *query, struct error *err)
{
	autojson json_t *records = db_records(query, err);

	return records ? json_incref(json_array_get(records, 0)) ?: json_null() : NULL;
}

int db_list(struct query *query, json_t *(*item)(struct query *query, struct page *page),
	    struct page *page, struct error *err)
{
	size_t bytes = 0;
	int found;

	if (!query)
		return -1;

	const struct engine *engine = query->store->engine;

	/* One more than asked for shows whether there is another page. */
	query->limit = page->limit + 1;
	while ((found = db_step(query, err)) > 0 && json_array_size(page->items) < page->limit &&
	       bytes < PAGE_BYTES_MAX) {
		json_array_append_new(page->items, (item ?: read_record)(query, page));
		page->cursor = db_integer(query, 0);
		for (int i = 0; i < engine->columns(query); i++)
			if (engine->kind(query, i) == COLUMN_TEXT)
				bytes += engine->bytes(query, i);
	}
	db_release(query);
	page->has_more = found > 0;
	return MIN(found, 0);
}
