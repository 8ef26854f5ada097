#include "api/routes/creation.h"
#include "api/routes/sandbox_json.h"
#include "api/sandbox/sandbox.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"

#define PAGE_DEFAULT 100
#define PAGE_MAX 1000

struct creation {
	struct waiter waiter;
	struct daemon *daemon;
	struct exchange *exchange;
	struct sandbox_row row;
};

bool creation_start(struct request *request, json_t *body, bool ephemeral, struct sandbox_row *row,
		    struct waiter *waiter)
{
	struct error err;

	if (sandbox_from_json(body, request->account, row, &err) < 0) {
		answer_error(request->exchange, 400, "%s", err.text);
		return false;
	}
	row->ephemeral = ephemeral;
	if (sandbox_create(request->daemon, row, waiter, &err) == 0)
		return true;
	if (err.code == EEXIST)
		answer_error(request->exchange, 409,
			     "a sandbox named %s exists already; choose another name or delete it",
			     row->name);
	else
		answer_start_failure(request->exchange, &err);
	return false;
}

void creation_report_progress(struct exchange *exchange, const char *message)
{
	if (client_wants_events(exchange))
		answer_event(exchange,
			     json_pack("{ss ss}", "type", "progress", "message", message));
}

static void free_creation(struct creation *creation)
{
	waiter_cancel(&creation->waiter);
	sandbox_row_free(&creation->row);
	free(creation);
}

static void on_progress(struct waiter *waiter, const char *message)
{
	creation_report_progress(container_of(waiter, struct creation, waiter)->exchange, message);
}

static void on_done(struct waiter *waiter, const struct error *failure)
{
	struct creation *creation = container_of(waiter, struct creation, waiter);
	struct exchange *exchange = creation->exchange;

	creation->row.state = SANDBOX_RUNNING;
	if (failure) {
		answer_start_failure(exchange, failure);
	} else if (client_wants_events(exchange)) {
		answer_event(exchange,
			     json_pack("{ss so}", "type", "created", "sandbox",
				       sandbox_to_json(creation->daemon, &creation->row)));
		exchange_finish(exchange);
	} else {
		answer_json(exchange, 201, sandbox_to_json(creation->daemon, &creation->row));
	}
	free_creation(creation);
}

/* Nobody has its id, so nobody would delete it. */
static void on_abandoned(struct exchange *exchange)
{
	struct creation *creation = exchange->context;
	struct error ignored;

	waiter_cancel(&creation->waiter);
	sandbox_delete(creation->daemon, &creation->row, &ignored);
	free_creation(creation);
}

void route_create_sandbox(struct request *request)
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };
	struct creation *creation = xcalloc(1, sizeof(*creation));

	*creation = (struct creation){ { on_progress, .on_done = on_done },
				       request->daemon,
				       .exchange = request->exchange };
	request->exchange->ops = &ops;
	request->exchange->context = creation;
	if (!creation_start(request, request->body, false, &creation->row, &creation->waiter))
		free_creation(creation);
}

void route_list_sandboxes(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	uint64_t limit = fields_number(&f, "limit", 1, PAGE_MAX, PAGE_DEFAULT);
	int64_t cursor = fields_number(&f, "cursor", 0, INT64_MAX, 0);

	if (!request_fields_ok(request, &f))
		return;

	/* One more than asked for shows whether there is another page. */
	autofinalize sqlite3_stmt *query =
		sandbox_rows_page(request->daemon->db, request->account, cursor, limit + 1, &err);
	autojson json_t *items = json_array();
	struct sandbox_row row;
	int found;

	while ((found = sandbox_rows_next(query, &row, &err)) > 0) {
		sandbox_row_free(&row);
		if (json_array_size(items) == limit)
			break;
		json_array_append_new(items, sandbox_to_json(request->daemon, &row));
		cursor = row.serial;
	}
	if (found < 0)
		answer_error(request->exchange, 500, "%s", err.text);
	else
		answer_json(request->exchange, 200,
			    json_pack("{sO so?}", "sandboxes", items, "nextCursor",
				      found ? json_sprintf("%lld", (long long)cursor) : NULL));
}

void route_get_sandbox(struct request *request)
{
	struct sandbox_row row;

	if (!request_find_sandbox(request, &row))
		return;
	answer_json(request->exchange, 200, sandbox_to_json(request->daemon, &row));
	sandbox_row_free(&row);
}

void route_delete_sandbox(struct request *request)
{
	struct sandbox_row row;
	struct error err;

	if (!request_find_sandbox(request, &row))
		return;
	if (sandbox_delete(request->daemon, &row, &err) < 0)
		answer_error(request->exchange, 500, "%s", err.text);
	else
		exchange_answer(request->exchange, 204, NULL, NULL, 0);
	sandbox_row_free(&row);
}
