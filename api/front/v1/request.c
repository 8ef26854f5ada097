#include "api/front/v1/request.h"

#include "api/base/aside.h"
#include "api/http/headers.h"
#include "lib/proto/url.h"

#define BODY_MAX (2 * MIB)
#define PUBLIC_BODY_MAX (4 * KIB)
#define BODY_VALUES_MAX 65536

struct reading {
	struct aside aside;
	struct call *call;
	struct buffer text;
	json_t *body;
	bool takes_any, is_refused;
	struct error refusal;
};

unsigned request_port(const struct core *core, const struct exchange *exchange)
{
	return exchange_is_tls(exchange) ? core->settings->api_https.port
					 : core->settings->listen.port;
}

/* Text that is not of the schema's type stays text, for the check to refuse. */
static json_t *to_value(const json_t *schema, const struct buffer *bytes)
{
	const char *type = text_field(schema, "type"), *text = buffer_text(bytes);
	bool is_whole = strlen(text) == bytes->len;
	uint64_t number;

	if (is_whole && text_equal(type, "integer") && text_to_number(text, INT64_MAX, &number))
		return json_integer(number);
	if (is_whole && text_equal(type, "boolean") &&
	    (text_equal(text, "true") || text_equal(text, "false")))
		return json_boolean(*text == 't');
	return json_stringn_nocheck(text, bytes->len); /* a file's name need not be UTF-8 */
}

static bool is_in(const json_t *schema, const char *place)
{
	return text_equal(text_field(schema, "x-in"), place);
}

static int add_query(json_t *input, const json_t *fields, const char *target, struct error *err)
{
	autobuffer struct buffer name = { 0 }, value = { 0 };

	for (const char *rest = strchr(target, '?'); query_next(&rest, &name, &value);) {
		const json_t *schema = json_object_get(fields, buffer_text(&name));

		if (!name.len)
			continue;
		if (!is_in(schema, "query"))
			return fault_set(err, FAULT_INVALID,
					 "this route takes no query parameter \"%.64s\"",
					 name.data);
		if (given(schema, "items") && !given(input, name.data))
			json_object_set_new(input, name.data, json_array());
		if (given(schema, "items"))
			json_array_append_new(given(input, name.data),
					      to_value(given(schema, "items"), &value));
		else
			json_object_set_new(input, name.data, to_value(schema, &value));
	}
	return 0;
}

/* The schema has those of the path in their order there. */
static int add_parameters(const struct call *call, json_t *input, struct error *err)
{
	const struct http_parser *request = &((struct exchange *)call->front_context)->request;
	json_t *fields = given(operation_schema(call->operation), "properties"), *schema;
	char in_path[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE];
	unsigned taken = 0;
	const char *name;

	http_match(call->operation->pattern, buffer_text(&request->target), in_path);
	json_object_foreach(fields, name, schema) {
		autobuffer struct buffer value = { 0 };

		if (given(schema, "x-in") && json_object_get(input, name))
			return fault_in(err, name, "belongs in the %s, and not in the body",
					text_field(schema, "x-in"));
		if (is_in(schema, "path") && taken < HTTP_PARAMS_MAX) {
			url_unescape(&value, in_path[taken], strlen(in_path[taken]), false);
			json_object_set_new(input, name, to_value(schema, &value));
			taken++;
		} else if (is_in(schema, "header") && http_header(request, name)) {
			json_object_set_new(input, name,
					    json_from_text(http_header(request, name)));
		}
	}
	return add_query(input, fields, buffer_text(&request->target), err);
}

static void parse(struct aside *aside)
{
	struct reading *reading = container_of(aside, struct reading, aside);
	autobuffer struct buffer text = reading->text;
	struct json_extent extent = { 0 };

	if (reading->takes_any)
		reading->body = json_from_any(buffer_text(&text), text.len, NULL);
	else
		reading->body = text.len ? fields_parse(text.data, text.len, &reading->refusal)
					 : json_object();
	reading->is_refused = !reading->body && !reading->takes_any;
	json_measure(reading->body, &extent, BODY_VALUES_MAX);
	if (extent.values > BODY_VALUES_MAX) {
		error_set(&reading->refusal, 0, "the body has more than %d values; send fewer",
			  BODY_VALUES_MAX);
		reading->is_refused = true;
		json_decrefp(&reading->body);
	}
}

static void run(struct aside *aside)
{
	autofree struct reading *reading = container_of(aside, struct reading, aside);
	autojson json_t *input = reading->body;
	struct call *call = reading->call;

	if (!call->is_answered &&
	    (reading->is_refused || add_parameters(call, input, &reading->refusal) < 0))
		call_refuse(call, FAULT_INVALID, "%s", reading->refusal.text);
	if (!call->is_answered)
		call_run(call, json_incref(input));
	call_release(call);
}

static void start_reading(struct call *call, struct buffer text)
{
	struct reading *reading = xcalloc(1, sizeof(*reading));

	*reading = (struct reading){ { parse, .done = run },
				     call_keep(call),
				     text,
				     .takes_any = !call->operation->schema_text };
	aside_start(&reading->aside, text.len);
}

static void on_body(struct exchange *exchange, bool complete)
{
	struct call *call = exchange->context;
	struct buffer text = exchange->request.body;

	if (call->body) {
		call_take_body(call, complete);
	} else if (complete) {
		exchange->request.body = (struct buffer){ 0 };
		/* These have none, and some clients send one all the same. */
		if (text_equal(call->operation->method, "GET") ||
		    text_equal(call->operation->method, "DELETE"))
			buffer_free(&text);
		start_reading(call, text);
	}
}

static void on_drained(struct exchange *exchange)
{
	call_note_drained(exchange->context);
}

static void on_abandoned(struct exchange *exchange)
{
	call_abandon(exchange->context, exchange->request.error_status);
}

struct call *request_to_call(struct core *core, struct exchange *exchange,
			     struct operation *operation, const struct caller *caller,
			     const struct front *front)
{
	static const struct exchange_ops ops = { on_body, on_drained, on_abandoned };
	struct call *call = call_new(core, operation, caller, front, exchange);

	copy_text(call->peer, exchange_peer(exchange));
	call->port = request_port(core, exchange);
	call->wants_events =
		strcasestr(http_header(&exchange->request, "Accept") ?: "", EVENTS_TYPE);
	call->wants_stream =
		strcasecmp(http_header(&exchange->request, "Upgrade") ?: "", STREAM_PROTOCOL) == 0;
	call->body_bytes = exchange->request.llhttp.content_length;
	exchange->ops = &ops;
	exchange->context = call;
	return call;
}

void request_read_input(struct call *call)
{
	struct exchange *exchange = call->front_context;
	unsigned traits = call->operation->traits;

	if (traits & TRAIT_STREAMS_BODY) {
		exchange->request.body_max = SIZE_MAX;
		exchange_allow_slow_body(exchange);
		call->body = &exchange->request.body;
		start_reading(call, (struct buffer){ 0 });
	} else if (call->body_bytes > BODY_MAX) {
		call_refuse(call, FAULT_TOO_LARGE, "the body exceeds the limit of 2 MiB");
	} else {
		exchange->request.body_max = traits & TRAIT_PUBLIC ? PUBLIC_BODY_MAX : BODY_MAX;
	}
}
