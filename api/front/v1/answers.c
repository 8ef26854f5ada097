#include "api/front/v1/answers.h"

#include "api/front/v1/cookie.h"
#include "api/http/origin.h"
#include "api/http/splice.h"

static struct exchange *exchange_of(const struct call *call)
{
	return call->front_context;
}

/* By the rule that a message about one field starts with its name, in quotes. Or NULL. */
static json_t *field_at_fault(const struct failure *failure)
{
	const char *name = text_after(failure->message, "\"");
	const char *end = name ? strchr(name, '"') : NULL;

	return end && fault_status(failure->fault) == 400 ? json_from_bytes(name, end - name)
							  : NULL;
}

static json_t *failure_to_json(const struct failure *failure)
{
	return json_pack("{ss so so* ss* sO*}", "code", fault_code(failure->fault), "message",
			 json_from_text(failure->message), "field", field_at_fault(failure),
			 "errno",
			 failure->guest_errno ? strerrorname_np(failure->guest_errno) : NULL,
			 "paths", failure->paths);
}

static void refuse(struct exchange *exchange, unsigned status, const struct failure *failure)
{
	autobuffer struct buffer headers = { 0 },
				 text = json_to_line(
					 json_pack("{so}", "error", failure_to_json(failure)));

	if (failure->fault == FAULT_UNAUTHORIZED)
		buffer_printf(&headers, "WWW-Authenticate: Bearer\r\n");
	if (failure->retry_after_s || failure->fault == FAULT_PASSING)
		buffer_printf(&headers, "Retry-After: %u\r\n",
			      failure->retry_after_s ?: FAULT_PASSING_SECONDS);
	exchange_answer_json(exchange, status, headers.data, &text);
}

void http_refuse(struct exchange *exchange, const struct failure *failure)
{
	refuse(exchange, fault_status(failure->fault), failure);
}

void http_refuse_malformed(struct exchange *exchange, unsigned status, const char *why)
{
	refuse(exchange, status,
	       &(struct failure){ status == 400	 ? FAULT_INVALID
				  : status < 500 ? FAULT_TOO_LARGE
						 : FAULT_INTERNAL,
				  .message = why });
}

/* It need not wait for what its operation does next, such as deleting a run's sandbox. */
static void give(struct call *call, unsigned status, struct buffer *json)
{
	struct exchange *exchange = exchange_of(call);
	autobuffer struct buffer headers = { 0 };

	if (*call->answer_header)
		buffer_printf(&headers, "%s", call->answer_header);
	if (*call->caller.pass_id &&
	    text_equal(call->caller.pass_id, text_field(call->input, "id")))
		cookie_remove(call->port, &headers);
	if (json)
		exchange_answer_json(exchange, status, headers.data, json);
	else
		exchange_answer(exchange, status, headers.data, NULL, 0);
	exchange_send_now(exchange);
}

static void write_piece(struct call *call, const char *type, const void *data, size_t len)
{
	if (!call->stream_type) {
		/* The bytes may be a guest's, so a browser must never take them for a page of ours.
		 */
		autofree char *headers = xasprintf(
			"Content-Type: %s\r\nX-Content-Type-Options: nosniff\r\n" HTTP_NOT_CACHED,
			type);

		exchange_begin(exchange_of(call), 200, headers);
	}
	exchange_write(exchange_of(call), data, len);
}

static void end(struct call *call)
{
	exchange_finish(exchange_of(call));
	exchange_send_now(exchange_of(call));
}

/* A stream of bytes has no room for an error, so that is broken off. */
static void fail(struct call *call, const struct failure *failure)
{
	if (!call->stream_type) {
		http_refuse(exchange_of(call), failure);
	} else if (text_equal(call->stream_type, EVENTS_TYPE)) {
		autobuffer struct buffer line = json_to_line(
			json_pack("{ss so}", "type", "error", "error", failure_to_json(failure)));

		exchange_write(exchange_of(call), line.data, line.len);
		end(call);
	} else {
		exchange_break(exchange_of(call));
	}
}

static void cut(struct call *call)
{
	exchange_cut(exchange_of(call));
}

static void hold_body(struct call *call, bool hold)
{
	exchange_hold_body(exchange_of(call), hold);
}

static bool is_congested(const struct call *call)
{
	return exchange_is_congested(exchange_of(call));
}

static json_t *describe_client(const struct call *call)
{
	const struct exchange *exchange = exchange_of(call);
	autofree char *origin = origin_of_server(exchange);
	json_t *headers = json_array();

	for (const char *name = NULL, *value;
	     http_next_header(&exchange->request, &name, &value);) {
		autofree char *lowered = text_lowered(xstrdup(name));

		json_array_append_new(headers, json_pack("{so so}", "name", json_from_text(lowered),
							 "value", json_from_text(value)));
	}
	return json_pack("{sb so ss?}", "tls", exchange_is_tls(exchange), "headers", headers,
			 "origin", origin);
}

static void end_joined(struct call *call)
{
	splice_free(call->front_context);
	call_abandon(call, 0);
}

static void on_splice_end(void *call)
{
	end_joined(call);
}

static void join(struct call *call, struct bufferevent *stream)
{
	static const struct front joined = { .cut = end_joined };
	struct bufferevent *client = exchange_switch_protocols(
		exchange_of(call), "Connection: Upgrade\r\nUpgrade: " STREAM_PROTOCOL "\r\n");

	call->front = &joined;
	call->front_context = splice_new(client, stream, on_splice_end, call);
}

const struct front http_front = { give,		write_piece,	 end, fail, cut, hold_body,
				  is_congested, describe_client, join };
