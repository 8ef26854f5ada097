#include "api/front/e2b/request.h"

#include "api/base/aside.h"
#include "api/base/fiber.h"
#include "api/core/call.h"
#include "api/http/headers.h"
#include "api/http/origin.h"

#define REQUESTS_MAX 16384
#define BODY_HIGH (256 * KIB)
/* JSON that is this many times what is set aside elsewhere still takes well under a millisecond. */
#define ASIDE_DIVISOR 4
/* The bytes may be a guest's, so no browser may take them for a page of ours. */
#define OF_STREAMS \
	"X-Content-Type-Options: nosniff\r\nContent-Security-Policy: sandbox\r\n" HTTP_NOT_CACHED
/* No cookie counts here, so any page may use a signed URL that it was given. */
#define FOR_ANY_PAGE "Access-Control-Allow-Origin: *\r\n"

struct conversion {
	json_t *value;
	struct buffer text;
};

static unsigned request_count;

static void on_body(struct exchange *exchange, bool complete)
{
	struct request *request = exchange->context;
	struct buffer *piece = &exchange->request.body;

	buffer_append(&request->body, buffer_text(piece), piece->len);
	buffer_consume(piece, piece->len);
	request->has_whole_body = complete;
	if (!complete && request->body.len >= BODY_HIGH)
		exchange_hold_body(exchange, true);
	fiber_wake(request->fiber);
}

static void on_drained(struct exchange *exchange)
{
	fiber_wake(((struct request *)exchange->context)->fiber);
}

static void on_abandoned(struct exchange *exchange)
{
	struct request *request = exchange->context;

	request->exchange = NULL;
	request_cancel(request);
}

void request_cancel(struct request *request)
{
	request->is_gone = true;
	fiber_wake(request->fiber);
	if (request->exchange)
		exchange_cut(request->exchange);
}

static void run(void *context)
{
	autofree struct request *request = context;

	request->serve(request);
	request_finish(request, false);
	json_decref(request->headers);
	json_decref(request->query);
	json_decref(request->input);
	free(request->in_path[0]);
	free(request->in_path[1]);
	free(request->origin);
	buffer_free(&request->body);
	request_count--;
}

static struct request *make(struct core *core, request_handler *serve)
{
	autofree struct request *request = xcalloc(1, sizeof(*request));

	if (request_count == REQUESTS_MAX || !(request->fiber = fiber_start(run, request)))
		return NULL;
	request_count++;
	request->core = core;
	request->serve = serve;

	struct request *made = request;

	request = NULL;
	return made;
}

static void read_query(struct request *request, const char *target)
{
	autobuffer struct buffer name = { 0 }, value = { 0 };

	for (const char *rest = strchr(target, '?'); query_next(&rest, &name, &value);) {
		const char *before = given_text(request->query, buffer_text(&name));
		json_t *joined = json_sprintf("%s%s%s", before ?: "", before ? "," : "",
					      buffer_text(&value));

		if (json_object_set_new(request->query, buffer_text(&name), joined) < 0 ||
		    strlen(buffer_text(&value)) != value.len)
			request_refuse(request, 400, "the query must be UTF-8, with no NUL");
	}
}

struct request *request_start(struct core *core, struct exchange *exchange, request_handler *serve)
{
	static const struct exchange_ops ops = { on_body, on_drained, on_abandoned };
	struct request *request = make(core, serve);

	if (!request) {
		struct buffer text =
			json_to_line(json_pack("{si ss}", "code", 503, "message",
					       "too many requests are open; try again later"));

		exchange_answer_json(exchange, 503, NULL, &text);
		return NULL;
	}
	request->exchange = exchange;
	request->headers = json_object();
	request->query = json_object();
	request->origin = origin_of_server(exchange);
	request->body_bytes =
		head_is_chunked(&exchange->request) ? 0 : exchange->request.llhttp.content_length;
	copy_text(request->peer, exchange_peer(exchange));
	for (const char *name = NULL, *value;
	     http_next_header(&exchange->request, &name, &value);) {
		autofree char *lowered = text_lowered(xstrdup(name));

		json_object_set_new(request->headers, lowered, json_from_text(value));
	}
	read_query(request, buffer_text(&exchange->request.target));
	exchange->request.body_max = SIZE_MAX;
	exchange->ops = &ops;
	exchange->context = request;
	return request;
}

struct request *request_start_in_background(struct request *request, request_handler *serve,
					    void *context)
{
	struct request *other = make(request->core, serve);

	if (!other) {
		request_refuse(request, 503, "too many requests are open; try again later");
		return NULL;
	}
	other->context = context;
	other->caller = request->caller;
	other->headers = json_incref(request->headers);
	other->input = json_incref(request->input);
	memcpy(other->peer, request->peer, sizeof(other->peer));
	memcpy(other->sandbox, request->sandbox, sizeof(other->sandbox));
	return other;
}

bool request_refuse(struct request *request, unsigned status, const char *format, ...)
{
	struct refusal refusal = { .status = status };
	va_list args;

	va_start(args, format);
	vsnprintf(refusal.message, sizeof(refusal.message), format, args);
	va_end(args);
	request->refusal = refusal;
	return false;
}

bool request_fail(struct request *request, const struct error *failure)
{
	request_refuse(request, fault_status(fault_of(failure)), "%s", failure->text);
	if (failure->code == FAULT_PASSING)
		request->refusal.retry_after_s = FAULT_PASSING_SECONDS;
	return false;
}

bool request_forgive(struct request *request, unsigned status)
{
	if (request->refusal.status != status)
		return false;
	request->refusal = (struct refusal){ 0 };
	return true;
}

bool request_await_body(struct request *request)
{
	size_t before = request->body.len;

	while (request->exchange && !request->has_whole_body && request->body.len == before) {
		exchange_hold_body(request->exchange, false);
		fiber_wait(UINT64_MAX);
	}
	return request->exchange;
}

bool request_await_bytes(struct request *request, size_t len)
{
	while (request->body.len < len && !request->has_whole_body)
		if (!request_await_body(request))
			return false;
	return !request->is_gone;
}

static void parse(void *context)
{
	struct conversion *conversion = context;

	conversion->value = json_from_bounded(buffer_text(&conversion->text), conversion->text.len);
	buffer_free(&conversion->text);
}

json_t *take_json(struct buffer *text, size_t len)
{
	struct conversion conversion = { 0 };

	buffer_append(&conversion.text, buffer_text(text), len);
	buffer_consume(text, len);
	fiber_aside(parse, &conversion, len / ASIDE_DIVISOR);
	return conversion.value;
}

static void dump(void *context)
{
	struct conversion *conversion = context;

	conversion->text = json_to_line(json_incref(conversion->value));
}

struct buffer write_json(json_t *value)
{
	struct conversion conversion = { .value = value };
	size_t cost = call_cost_of(value);

	fiber_aside(dump, &conversion, cost < ASIDE_BYTES_MIN ? 0 : cost);
	json_decref(value);
	return conversion.text;
}

void request_answer_with(struct request *request, unsigned status, const char *headers,
			 json_t *value)
{
	autobuffer struct buffer text = value ? write_json(value) : (struct buffer){ 0 };
	autofree char *all = xasprintf(FOR_ANY_PAGE "%s", headers);
	struct exchange *exchange = request->exchange;

	request->exchange = NULL;
	if (!exchange)
		return;
	if (value)
		exchange_answer_json(exchange, status, all, &text);
	else
		exchange_answer(exchange, status, all, NULL, 0);
	exchange_send_now(exchange);
}

void request_answer(struct request *request, unsigned status, json_t *value)
{
	request_answer_with(request, status, "", value);
}

bool request_has_begun(const struct request *request)
{
	return request->exchange && exchange_has_begun(request->exchange);
}

void request_begin(struct request *request, const char *type)
{
	autofree char *headers = xasprintf("Content-Type: %s\r\n" FOR_ANY_PAGE OF_STREAMS, type);

	if (request->exchange && !request_has_begun(request))
		exchange_begin(request->exchange, 200, headers);
}

bool request_send(struct request *request, const void *data, size_t len)
{
	if (request->exchange)
		exchange_write(request->exchange, data, len);
	while (request->exchange && exchange_is_congested(request->exchange))
		fiber_wait(UINT64_MAX);
	return request->exchange;
}

void request_finish(struct request *request, bool is_whole)
{
	struct exchange *exchange = request->exchange;

	request->exchange = NULL;
	if (!exchange)
		return;
	(is_whole ? exchange_finish : exchange_break)(exchange);
	exchange_send_now(exchange);
}
