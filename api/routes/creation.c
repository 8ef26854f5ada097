#include "api/routes/creation.h"

#include "api/account/audit.h"
#include "api/account/quota.h"
#include "api/http/query.h"
#include "api/routes/sandbox_json.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define FORKS_MAX 100
/* Of an Idempotency-Key that a client has drawn for its own retries, and has told nobody. */
#define AUTOMATIC_KEY "sbx-auto-"

struct creation {
	struct waiter waiter;
	struct daemon *daemon;
	struct exchange *exchange;
	bool is_fork;
	unsigned count;
	struct sandbox_row rows[]; /* they borrow the first one's spec */
};

static void answer_refusal(struct exchange *exchange, const struct sandbox_row *row,
			   const struct error *failure)
{
	if (failure->code == EEXIST)
		answer_error(exchange, 409,
			     "a sandbox named %s exists already; choose another name or delete it",
			     row->name);
	else
		answer_failure(exchange, failure);
}

/* It answers if it gives false. */
static bool start(struct request *request, struct sandbox_row *rows, unsigned count,
		  const struct sandbox_row *parent, struct waiter *waiter)
{
	struct exchange *exchange = request->exchange;
	struct error err;

	if (quota_admit_new(request->daemon->db, &request->caller.account, &rows->spec, count,
			    &err) < 0 ||
	    sandboxes_create(request->daemon, rows, count, parent, waiter, &err) < 0) {
		answer_refusal(exchange, rows, &err);
		return false;
	}
	/* Only a fork can have been answered, and have had its rows freed, by now. */
	if (!parent)
		audit_set_named_subject(exchange, rows->id, rows->name);
	return true;
}

bool creation_start_ephemeral(struct request *request, json_t *body, struct sandbox_row *row,
			      struct waiter *waiter)
{
	if (!sandbox_from_json(request, body, row))
		return false;
	row->ephemeral = true;
	return start(request, row, 1, NULL, waiter);
}

static void answer_created(struct exchange *exchange, json_t *sandboxes, bool is_fork)
{
	json_t *sandbox;
	size_t i;

	if (!client_wants_events(exchange)) {
		answer_json(exchange, 201,
			    is_fork ? json_pack("{sO}", "sandboxes", sandboxes)
				    : json_incref(json_array_get(sandboxes, 0)));
		return;
	}
	json_array_foreach(sandboxes, i, sandbox)
		answer_event(exchange, json_pack("{ss sO}", "type", "created", "sandbox", sandbox));
	exchange_finish(exchange);
}

static void free_creation(struct creation *creation)
{
	waiter_cancel(&creation->waiter);
	sandbox_row_free(creation->rows);
	free(creation);
}

static void on_progress(struct waiter *waiter, const char *message)
{
	answer_progress(container_of(waiter, struct creation, waiter)->exchange, message);
}

static void on_done(struct waiter *waiter, const struct error *failure)
{
	struct creation *creation = container_of(waiter, struct creation, waiter);
	autojson json_t *sandboxes = json_array();
	struct error err;

	for (const struct sandbox_row *row = creation->rows;
	     !failure && row < creation->rows + creation->count; row++)
		if (json_array_append_new(
			    sandboxes,
			    sandbox_describe(creation->daemon, row->account, row->id, &err)) < 0)
			failure = &err;
	if (failure)
		answer_failure(creation->exchange, failure);
	else
		answer_created(creation->exchange, sandboxes, creation->is_fork);
	free_creation(creation);
}

/* With no key to ask again by, nobody would learn its id, and so nobody would delete it. */
static void on_abandoned(struct exchange *exchange)
{
	struct creation *creation = exchange->context;
	struct error ignored;

	waiter_cancel(&creation->waiter);
	if (exchange_has_begun(exchange))
		exchange_correct_outcome(exchange, 0);
	if (!*creation->rows->request_key || text_after(creation->rows->request_key, AUTOMATIC_KEY))
		sandbox_delete(creation->daemon, creation->rows, &ignored);
	free_creation(creation);
}

/* Takes the row over. */
static void begin(struct request *request, struct sandbox_row *row, unsigned count,
		  const struct sandbox_row *parent)
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };
	struct creation *creation = xcalloc(1, sizeof(*creation) + count * sizeof(*row));

	*creation = (struct creation){ { on_progress, .on_done = on_done },
				       request->daemon,
				       request->exchange,
				       parent,
				       count };
	for (unsigned i = 0; i < count; i++)
		creation->rows[i] = *row;
	row->spec = (struct sandbox_spec){ 0 };
	request->exchange->ops = &ops;
	request->exchange->context = creation;
	if (!start(request, creation->rows, count, parent, &creation->waiter))
		free_creation(creation);
}

/* Gives the sandboxes that an earlier request with this key made, or NULL after answering. */
static json_t *find_earlier(struct request *request, const struct sandbox_row *wanted)
{
	struct error err;
	autofinalize sqlite3_stmt *query = sandbox_rows_by_request(
		request->daemon->db, request->account, wanted->request_key, &err);
	autojson json_t *sandboxes = json_array();

	for (;;) {
		autorow struct sandbox_row row = { 0 };
		int found = sandbox_rows_next(query, &row, &err);

		if (found == 0)
			return json_incref(sandboxes);
		if (found < 0)
			answer_failure(request->exchange, &err);
		else if (!text_equal(row.request_hash, wanted->request_hash) ||
			 !caller_reaches(&request->caller, row.id, &row.spec))
			answer_error(
				request->exchange, 400,
				"this Idempotency-Key was used for another request; use a new one");
		else if (row.state == SANDBOX_CREATING)
			answer_error(request->exchange, 409,
				     "the request with this Idempotency-Key is still in progress; "
				     "send it again shortly");
		else if (json_array_append_new(sandboxes, sandbox_to_json(request->daemon, &row)) ==
			 0)
			continue;
		return NULL;
	}
}

/* Puts the request's key, if any, into row. False once it has been answered. */
static bool is_new_request(struct request *request, struct sandbox_row *row, bool is_fork)
{
	const char *key = http_header(&request->exchange->request, "Idempotency-Key");

	if (!key)
		return true;
	if (!text_is_name(key, REQUEST_KEY_MAX, "-_.:/+=")) {
		answer_error(request->exchange, 400,
			     "an Idempotency-Key is 1 to 255 letters, digits and \"-_.:/+=\"");
		return false;
	}
	snprintf(row->request_key, sizeof(row->request_key), "%s", key);
	memcpy(row->request_hash, request->fingerprint, sizeof(row->request_hash));

	autojson json_t *earlier = find_earlier(request, row);

	if (json_array_size(earlier))
		answer_created(request->exchange, earlier, is_fork);
	return earlier && !json_array_size(earlier);
}

void route_create_sandbox(struct request *request)
{
	autorow struct sandbox_row row = { 0 };

	if (is_new_request(request, &row, false) && sandbox_from_json(request, request->body, &row))
		begin(request, &row, 1, NULL);
}

/* One at a time, since deleting one that is being made deletes those that were asked for with it.
 */
static int delete_next(struct request *request, const char *key, struct error *err)
{
	sqlite3_stmt *query =
		sandbox_rows_by_request(request->daemon->db, request->account, key, err);
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_next(query, &row, err);

	sqlite3_finalize(query);
	if (found <= 0 || !caller_reaches(&request->caller, row.id, &row.spec))
		return MIN(found, 0);
	audit_set_named_subject(request->exchange, row.id, row.name);
	return sandbox_delete(request->daemon, &row, err) ?: 1;
}

void route_delete_of_request(struct request *request)
{
	autobuffer struct buffer key = { 0 };
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	int result = 1;

	fields_require(&f, "idempotencyKey");
	query_bytes(buffer_text(&request->exchange->request.target), "idempotencyKey", &key);
	if (!request_fields_ok(request, &f))
		return;
	if (!text_after(buffer_text(&key), AUTOMATIC_KEY) &&
	    !caller_has_scopes(&request->caller, SCOPE_LIFECYCLE)) {
		answer_error(request->exchange, 403,
			     "this needs a key with the scope \"lifecycle\"");
		return;
	}
	for (unsigned i = 0; i < FORKS_MAX && result > 0; i++)
		result = delete_next(request, buffer_text(&key), &err);
	answer_outcome(request->exchange, result, &err);
}

void route_fork(struct request *request)
{
	autorow struct sandbox_row row = { 0 }, parent = { 0 };
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	unsigned count = fields_number(&f, "count", 1, FORKS_MAX, 1);

	if (count > 1 && json_is_string(json_object_get(request->body, "name")))
		fields_fail(&f, "name", "is for a single fork; give several a label instead");
	if (is_new_request(request, &row, true) && request_find_lasting_sandbox(request, &parent) &&
	    sandbox_copy_from_json(request, &f, &parent.spec, &row))
		begin(request, &row, count, &parent);
}
