#include "api/store/postgres.h"

#include <inttypes.h>

#include "api/model/fault.h"
#include "api/model/secret.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

enum {
	OID_BOOL = 16,
	OID_BYTEA = 17,
	OID_INT8 = 20,
	OID_INT2 = 21,
	OID_INT4 = 23,
	OID_TEXT = 25,
	OID_NUMERIC = 1700,
};

#define SYNC_COMMIT "SELECT set_config('synchronous_commit', 'on', true)"

/* It is sent at its first step. */
struct own_query {
	struct query query;
	char *sql;
	unsigned count;
	Oid types[VALUES_MAX + 1];
	char *values[VALUES_MAX + 1];
	PGresult *result;
	int row;
};

static struct own_query *own_of(struct query *query)
{
	return container_of(query, struct own_query, query);
}

static int begin(struct store *store, struct error *err)
{
	store->postgres->owes_begin = true;
	store->postgres->changes = 0;
	return pg_session_require(&store->postgres->session, err);
}

static void queue_for_commit(struct pg_session *session, unsigned changes)
{
	if (changes & DURABLE)
		pg_session_queue(session, SYNC_COMMIT);
	if (changes & (OF_ACCESS | FOR_ALL_NODES))
		pg_session_queue(session, "NOTIFY " PG_CHANNEL);
}

static int commit(struct store *store, struct error *err)
{
	struct postgres *postgres = store->postgres;

	if (postgres->owes_begin)
		return 0;
	queue_for_commit(&postgres->session, postgres->changes);
	pg_session_queue(&postgres->session, "COMMIT");

	autoresult PGresult *result = pg_session_exchange(&postgres->session, err);

	if (result && !text_equal(PQcmdStatus(result), "COMMIT"))
		return fault_set(err, FAULT_PASSING, "database: a step of the change has failed");
	return result ? 0 : -1;
}

static void roll_back(struct store *store)
{
	if (store->postgres->owes_begin)
		return;
	pg_session_queue(&store->postgres->session, "ROLLBACK");
	PQclear(pg_session_exchange(&store->postgres->session, &(struct error){ 0 }));
}

/* PostgreSQL takes only UTF-8. */
static char *to_text(const struct value *value)
{
	autobuffer struct buffer text = { 0 };

	if (value->type == 'i')
		return xasprintf("%" PRId64, value->number);
	if (!value->data)
		return NULL;
	if (value->type == 't')
		text_append_utf8(&text, value->data, strlen(value->data));
	for (size_t i = 0; value->type == 'h' && i < SECRET_HASH_SIZE; i++)
		buffer_printf(&text, "%s%02x", i ? "" : "\\x", ((const uint8_t *)value->data)[i]);
	return xstrdup(buffer_text(&text));
}

static void add_value(struct own_query *own, const struct value *value)
{
	own->types[own->count] = value->type == 'i'   ? OID_INT8
				 : value->type == 't' ? OID_TEXT
						      : OID_BYTEA;
	own->values[own->count++] = to_text(value);
}

static struct query *open_query(struct store *store, const char *sql, const struct value *values,
				unsigned count, struct error *err)
{
	struct own_query *own = xcalloc(1, sizeof(*own));

	*own = (struct own_query){ { .store = store }, xstrdup(sql), .row = -1 };
	for (unsigned i = 0; i < count; i++)
		add_value(own, &values[i]);
	return &own->query;
}

/* A bare ? has the number after the highest so far, as in SQLite. */
static void translate(const struct own_query *own, struct buffer *out)
{
	unsigned long highest = 0;

	for (char *at = own->sql; *at;) {
		if (*at == '?') {
			bool is_numbered = at[1] >= '0' && at[1] <= '9';
			unsigned long number = is_numbered ? strtoul(at + 1, &at, 10) : highest + 1;

			at += !is_numbered;
			highest = MAX(highest, number);
			buffer_printf(out, "$%lu", number);
		} else {
			buffer_append(out, *at == '`' ? "\"" : at, 1);
			at++;
		}
	}
	if (own->query.limit)
		buffer_printf(out, " LIMIT %" PRIu64, own->query.limit);
}

/* Gives its number, or 0. */
static json_int_t prepare(struct own_query *own, struct pg_session *session, struct error *err)
{
	autofree char *key = xasprintf("%" PRIu64 " %s", own->query.limit, own->sql);
	json_int_t number = number_field(session->prepared, key);
	autobuffer struct buffer sql = { 0 };

	if (number)
		return number;
	number = json_object_size(session->prepared) + 1;

	autofree char *name = xasprintf("%lld", number);

	translate(own, &sql);
	PQsendPrepare(session->connection, name, sql.data, own->count, own->types);

	autoresult PGresult *result = pg_session_exchange(session, err);

	return result && json_object_set_new(session->prepared, key, json_integer(number)) == 0
		       ? number
		       : 0;
}

static int send_query(struct own_query *own, struct error *err)
{
	struct store *store = own->query.store;
	struct postgres *postgres = store->postgres;
	struct pg_session *session = &postgres->session;

	/* Few sizes, since each is a statement of its own. */
	if (own->query.limit)
		own->query.limit = ALIGN_UP(own->query.limit - 1, 100) + 1;

	json_int_t number = pg_session_require(session, err) < 0 ? 0 : prepare(own, session, err);
	autofree char *name = xasprintf("%lld", number);

	if (!number)
		return -1;
	if (store->depth && postgres->owes_begin)
		pg_session_queue(session, "BEGIN");
	postgres->owes_begin = false;
	postgres->changes |= own->query.change;
	if (!store->depth)
		queue_for_commit(session, own->query.change);
	PQsendQueryPrepared(session->connection, name, own->count, (const char *const *)own->values,
			    NULL, NULL, 0);
	own->result = pg_session_exchange(session, err);
	return own->result ? 0 : -1;
}

static int step(struct query *query, struct error *err)
{
	struct own_query *own = own_of(query);

	if (!own->result && send_query(own, err) < 0)
		return -1;
	return ++own->row < PQntuples(own->result);
}

static int64_t changed(struct query *query)
{
	return strtoll(PQcmdTuples(own_of(query)->result), NULL, 10);
}

static void close_query(struct query *query)
{
	autofree struct own_query *own = own_of(query);

	for (unsigned i = 0; i < own->count; i++)
		free(own->values[i]);
	PQclear(own->result);
	free(own->sql);
}

static int columns(struct query *query)
{
	return PQnfields(own_of(query)->result);
}

static const char *name(struct query *query, int column)
{
	return PQfname(own_of(query)->result, column);
}

static const char *text(struct query *query, int column)
{
	struct own_query *own = own_of(query);

	return PQgetisnull(own->result, own->row, column)
		       ? NULL
		       : PQgetvalue(own->result, own->row, column);
}

static enum column_kind kind(struct query *query, int column)
{
	const char *value = text(query, column);

	if (!value)
		return COLUMN_NULL;
	switch (PQftype(own_of(query)->result, column)) {
	case OID_BOOL:
	case OID_INT2:
	case OID_INT4:
	case OID_INT8:
		return COLUMN_INTEGER;
	case OID_NUMERIC:
		return strchr(value, '.') ? COLUMN_REAL : COLUMN_INTEGER;
	default:
		return COLUMN_TEXT;
	}
}

static int64_t integer(struct query *query, int column)
{
	const char *value = text(query, column) ?: "";

	return text_equal(value, "t") ? 1 : strtoll(value, NULL, 10);
}

static size_t bytes(struct query *query, int column)
{
	return PQgetlength(own_of(query)->result, own_of(query)->row, column);
}

const struct engine postgres_engine = { begin,	 commit,      roll_back, open_query, step,
					changed, close_query, columns,	 name,	     kind,
					integer, text,	      bytes };
