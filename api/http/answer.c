#include "api/http/answer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "api/aside.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

#define EVENTS_TYPE "application/x-ndjson"
/* A browser would keep the dashboard's answers on its disk, and may share them across tokens. */
#define NOT_CACHED "Cache-Control: no-store\r\n"
#define JSON_HEADERS "Content-Type: application/json\r\n" NOT_CACHED

/* What writing one value costs, in bytes of text. */
#define VALUE_COST 32

struct writing {
	struct aside aside;
	struct exchange *exchange; /* NULL once the client has left */
	unsigned status;
	json_t *(*make)(void *source);
	void *source;
	struct buffer line;
};

static int append(const char *text, size_t len, void *line)
{
	buffer_append(line, text, len);
	return 0;
}

static struct buffer to_line(json_t *value)
{
	struct buffer line = { 0 };

	json_dump_callback(value, append, &line, JSON_COMPACT | JSON_REAL_PRECISION(15));
	json_decref(value);
	buffer_append(&line, "\n", 1);
	return line;
}

void answer_json_text(struct exchange *exchange, unsigned status, const struct buffer *text)
{
	exchange_answer(exchange, status,
			status == 401 ? JSON_HEADERS "WWW-Authenticate: Bearer\r\n" : JSON_HEADERS,
			text->data, text->len);
}

static void write_line(struct aside *aside)
{
	struct writing *writing = container_of(aside, struct writing, aside);

	writing->line = to_line(writing->make(writing->source));
}

static void send_line(struct aside *aside)
{
	struct writing *writing = container_of(aside, struct writing, aside);

	if (writing->exchange && writing->line.len >= ASIDE_BYTES_MIN)
		exchange_answer_taking(writing->exchange, writing->status, JSON_HEADERS,
				       &writing->line);
	else if (writing->exchange)
		answer_json_text(writing->exchange, writing->status, &writing->line);
	buffer_free(&writing->line);
	free(writing);
}

static void on_abandoned(struct exchange *exchange)
{
	((struct writing *)exchange->context)->exchange = NULL;
}

void answer_json_from(struct exchange *exchange, unsigned status, json_t *(*make)(void *source),
		      void *source, size_t bytes)
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };
	struct writing *writing = xcalloc(1, sizeof(*writing));

	*writing = (struct writing){
		{ write_line, .done = send_line }, exchange, status, make, .source = source
	};
	exchange->ops = &ops;
	exchange->context = writing;
	aside_start(&writing->aside, bytes);
}

static json_t *as_it_is(void *body)
{
	return body;
}

void answer_json(struct exchange *exchange, unsigned status, json_t *body)
{
	struct json_extent extent = { 0 };

	json_measure(body, &extent, ASIDE_BYTES_MIN / VALUE_COST);
	answer_json_from(exchange, status, as_it_is, body,
			 extent.text_bytes + extent.values * VALUE_COST);
}

void answer_json_with(struct exchange *exchange, unsigned status, const char *headers, json_t *body)
{
	autobuffer struct buffer line = to_line(body), all = { 0 };

	buffer_printf(&all, JSON_HEADERS "%s", headers);
	exchange_answer(exchange, status, all.data, line.data, line.len);
}

void answer_event(struct exchange *exchange, json_t *event)
{
	autobuffer struct buffer line = to_line(event);

	if (!exchange_has_begun(exchange))
		exchange_begin(exchange, 200, "Content-Type: " EVENTS_TYPE "\r\n" NOT_CACHED);
	exchange_write(exchange, line.data, line.len);
}

void answer_progress(struct exchange *exchange, const char *message)
{
	if (client_wants_events(exchange))
		answer_event(exchange,
			     json_pack("{ss ss}", "type", "progress", "message", message));
}

void answer_bytes(struct exchange *exchange, const char *type, const void *data, size_t len)
{
	char headers[256];

	if (!exchange->answers_bytes) {
		/* The bytes are a guest's, so a browser must never take them for a page of ours. */
		snprintf(headers, sizeof(headers),
			 "Content-Type: %s\r\nX-Content-Type-Options: nosniff\r\n" NOT_CACHED,
			 type);
		exchange_begin(exchange, 200, headers);
		exchange->answers_bytes = true;
	}
	exchange_write(exchange, data, len);
}

static const char *error_code(unsigned status)
{
	switch (status) {
	case 400:
		return "invalid_request";
	case 401:
		return "unauthorized";
	case 403:
		return "forbidden";
	case 404:
		return "not_found";
	case 405:
		return "method_not_allowed";
	case 409:
		return "conflict";
	case 413:
	case 431:
		return "too_large";
	case 429:
		return "rate_limited";
	case 502:
		return "sandbox_failed";
	case 503:
		return "unavailable";
	default:
		return "internal";
	}
}

void answer_errno(struct exchange *exchange, unsigned status, int code, const char *message)
{
	if (exchange_has_begun(exchange))
		exchange_correct_outcome(exchange, status);
	if (exchange->answers_bytes) {
		exchange_break(exchange);
		return;
	}

	json_t *error =
		json_pack("{ss so ss*}", "code", error_code(status), "message",
			  json_from_text(message), "errno", code ? strerrorname_np(code) : NULL);

	if (!exchange_has_begun(exchange)) {
		answer_json(exchange, status, json_pack("{so}", "error", error));
		return;
	}
	answer_event(exchange, json_pack("{ss so}", "type", "error", "error", error));
	exchange_finish(exchange);
}

void answer_error(struct exchange *exchange, unsigned status, const char *format, ...)
{
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	answer_errno(exchange, status, 0, message);
}

void answer_too_many(struct exchange *exchange, unsigned seconds, const char *who,
		     uint64_t per_minute)
{
	json_t *message = json_sprintf("%s may make %llu requests a minute; try again in %u s", who,
				       (unsigned long long)per_minute, seconds);
	char headers[128];

	snprintf(headers, sizeof(headers), "Retry-After: %u\r\n", seconds);
	answer_json_with(
		exchange, 429, headers,
		json_pack("{s{ss so}}", "error", "code", error_code(429), "message", message));
}

json_t *json_base64(const void *data, size_t len)
{
	autobuffer struct buffer text = { 0 };

	base64_encode(&text, data, len);
	return json_stringn_nocheck(buffer_text(&text), text.len);
}

json_t *json_from_time(uint64_t wall_ns)
{
	char text[CLOCK_TEXT_SIZE];

	clock_format(wall_ns, text);
	return wall_ns ? json_string(text) : json_null();
}

bool client_wants_events(const struct exchange *exchange)
{
	return strcasestr(http_header(&exchange->request, "Accept") ?: "", EVENTS_TYPE);
}
