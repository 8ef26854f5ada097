/* A sandbox that exists: describing it, changing its state, and deleting it. */
#include "api/http/query.h"
#include "api/net/reach.h"
#include "api/routes/page.h"
#include "api/routes/pending.h"
#include "api/routes/sandbox_json.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

static json_t *list_item(struct daemon *daemon, sqlite3_stmt *statement)
{
	autorow struct sandbox_row row = { 0 };

	sandbox_rows_read(statement, &row);
	return sandbox_to_json(daemon, &row);
}

/* As struct sandbox_filter has them. */
static char *read_labels(struct request *request, struct fields *f)
{
	autojson json_t *given =
		query_texts(buffer_text(&request->exchange->request.target), "label");
	autojson json_t *pairs = json_array();
	json_t *label;
	size_t i;

	fields_any(f, "label");
	if (json_array_size(given) > LABELS_MAX)
		fields_fail(f, "label", "can be given %d times at most", LABELS_MAX);
	json_array_foreach(given, i, label) {
		autofree char *copy = xstrdup(json_string_value(label));
		char *value = copy;
		const char *name = strsep(&value, "=");

		if (!is_label_name(name))
			fields_fail(f, "label", "must be NAME or NAME=VALUE, like team=web");
		json_array_append_new(pairs, json_pack("[ss?]", name, value));
	}
	return json_dumps(pairs, JSON_COMPACT);
}

void route_list_sandboxes(struct request *request)
{
	struct sandbox_filter filter = { .reach = caller_reach(&request->caller) };
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	autofree char *labels = read_labels(request, &f);

	filter.labels = labels;
	if (request_fields_ok(request, &f))
		page_answer(request, page, "sandboxes",
			    sandbox_rows_after(request->daemon->db, request->account, page.cursor,
					       &filter, &err),
			    list_item, &err);
}

void route_get_sandbox(struct request *request)
{
	autorow struct sandbox_row row = { 0 };

	if (request_find_sandbox(request, &row))
		answer_json(request->exchange, 200, sandbox_to_json(request->daemon, &row));
}

void route_delete_sandbox(struct request *request)
{
	autorow struct sandbox_row row = { 0 };
	struct error err;

	if (request_find_sandbox(request, &row))
		answer_outcome(request->exchange, sandbox_delete(request->daemon, &row, &err),
			       &err);
}

static void answer_sandbox(struct pending *pending)
{
	struct error err;
	json_t *sandbox =
		sandbox_describe(pending->daemon, pending->account, pending->subject, &err);

	if (sandbox)
		answer_json(pending->exchange, 200, sandbox);
	else
		answer_failure(pending->exchange, &err);
}

static void give_order(struct request *request, struct fields *f, struct order *order)
{
	autorow struct sandbox_row row = { 0 };

	order->is_from_inside = *request->caller.inside;
	if (request_fields_ok(request, f) && request_find_lasting_sandbox(request, &row))
		sandbox_order(request->daemon, &row, order,
			      pending_begin(request, row.id, answer_sandbox));
}

void route_pause(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	give_order(request, &f, &(struct order){ .kind = ORDER_PAUSE });
}

void route_resume(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	give_order(request, &f, &(struct order){ .kind = ORDER_RESUME });
}

void route_stop(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	give_order(request, &f,
		   &(struct order){ ORDER_STOP,
				    .drops_memory = !fields_bool(&f, "keepMemory", true) });
}

/* The fields are read here only to refuse bad ones. They apply to what the orders before leave. */
void route_set_network(struct request *request)
{
	autorow struct sandbox_row row = { 0 };
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	if (!request_find_sandbox(request, &row))
		return;
	spec_read_network(&f, &row.spec);
	reach_check_entries(&f, &row.spec.network, &request->daemon->host.net);
	if (row.spec.lacks_network_device)
		fields_fail(&f, "network", "cannot be changed: this sandbox has no network device");
	if (request_fields_ok(request, &f))
		sandbox_order(request->daemon, &row,
			      &(struct order){ ORDER_SET_NETWORK,
					       .is_from_inside = *request->caller.inside,
					       .network = request->body },
			      pending_begin(request, row.id, answer_sandbox));
}

void route_roll_back(struct request *request)
{
	autorow struct sandbox_row row = { 0 };
	autosnapshot struct snapshot_row snapshot = { 0 };
	struct order order = { .kind = ORDER_ROLL_BACK };
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *name = fields_string(&f, "snapshot", SANDBOX_NAME_MAX);

	fields_require(&f, "snapshot");
	if (!request_fields_ok(request, &f) || !request_find_lasting_sandbox(request, &row) ||
	    !request_find_snapshot(request, name, &snapshot))
		return;
	if (!text_equal(snapshot.sandbox_id, row.id)) {
		answer_error(request->exchange, 409,
			     "snapshot %s is of another sandbox; 'sbx new --from %s' makes a new "
			     "one from it",
			     name, name);
		return;
	}
	memcpy(order.snapshot_id, snapshot.id, MACHINE_ID_SIZE);
	sandbox_order(request->daemon, &row, &order,
		      pending_begin(request, row.id, answer_sandbox));
}

void route_extend(struct request *request)
{
	autorow struct sandbox_row row = { 0 };
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	uint64_t by_ns = fields_number(&f, "byMs", 1, DURATION_MS_MAX, 0) * NS_PER_MS;
	uint64_t now = clock_wall_ns(), latest = now + DURATION_MS_MAX * NS_PER_MS;

	fields_require(&f, "byMs");
	if (!request_fields_ok(request, &f) || !request_find_sandbox(request, &row))
		return;
	if (!row.expires_ns)
		answer_error(request->exchange, 409,
			     "sandbox %s has no lifetime to extend: it runs until it is stopped",
			     request->params[0]);
	else if (sandbox_set_expiry(request->daemon, &row,
				    MIN(MAX(row.expires_ns, now) + by_ns, latest), &err) < 0)
		answer_failure(request->exchange, &err);
	else
		answer_json(request->exchange, 200, sandbox_to_json(request->daemon, &row));
}
