#include "api/gateway/visit.h"

#include <event2/buffer.h>

#include "api/base/bulk_read.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/gateway/heads.h"
#include "api/gateway/upstream.h"
#include "api/http/headers.h"
#include "api/http/splice.h"
#include "api/node/node.h"

#define UPSTREAM_HIGH (128 * KIB)
#define VISITS_MAX 2048
/* A stop may have to end before the resume can begin. */
#define WAITS_MAX 3
#define INTERIM_ANSWERS_MAX 16

struct visit {
	LIST_ENTRY(visit) link;
	struct site *site;
	struct exchange *exchange; /* NULL once the splice has the client */
	struct upstream *upstream;
	struct splice *splice;
	struct buffer head;
	bool is_websocket, may_repeat;
	bool request_is_complete, has_heard;
	char local_host[SITE_HOST_SIZE]; /* empty while it asks by the site's own name */
	bool has_tried_other_name;
	struct waiter waiter;
	unsigned waits, interim_answers;
};

static void reach_sandbox(struct visit *visit);

static void end(void *context)
{
	struct visit *visit = context;

	waiter_cancel(&visit->waiter);
	if (visit->splice)
		splice_free(visit->splice);
	if (visit->upstream)
		upstream_close(visit->upstream);
	buffer_free(&visit->head);
	visit->site->visit_count--;
	LIST_REMOVE(visit, link);
	free(visit);
}

void visit_refuse(struct exchange *exchange, unsigned status, const char *why)
{
	autofree char *text = xasprintf("Sandboxer: %s\n", why);
	autofree char *headers =
		xasprintf("Content-Type: text/plain; charset=utf-8\r\n"
			  "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n%s",
			  status == 401	  ? "WWW-Authenticate: Bearer\r\n"
			  : status == 503 ? "Retry-After: 1\r\n"
					  : "");

	exchange_answer(exchange, status, headers, text, strlen(text));
}

void visit_fail(struct visit *visit, unsigned status, const char *why)
{
	if (visit->exchange && exchange_has_begun(visit->exchange))
		exchange_break(visit->exchange);
	else if (visit->exchange)
		visit_refuse(visit->exchange, status, why);
	end(visit);
}

static struct evbuffer *output_of(const struct visit *visit)
{
	return bufferevent_get_output(visit->upstream->socket);
}

/* A connection with anything left over in either direction is out of step, and is not used again.
 */
static void finish(struct visit *visit)
{
	struct upstream *upstream = visit->upstream;

	exchange_finish(visit->exchange);
	if (upstream->answer.keeps_alive && visit->request_is_complete && !visit->is_websocket &&
	    !evbuffer_get_length(output_of(visit)) &&
	    !evbuffer_get_length(bufferevent_get_input(upstream->socket))) {
		upstream_keep(upstream);
		visit->upstream = NULL;
	}
	end(visit);
}

static void switch_protocols(struct visit *visit, const char *headers)
{
	if (!visit->is_websocket || !visit->request_is_complete) {
		visit_fail(visit, 502, "the server in the sandbox switched protocols unasked");
		return;
	}
	visit->splice = splice_new(exchange_switch_protocols(visit->exchange, headers),
				   visit->upstream->socket, end, visit);
	visit->exchange = NULL;
	visit->upstream->socket = NULL;
}

static void write_head(struct visit *visit, bool is_local)
{
	copy_text(visit->local_host, visit->site->asked_as);
	if (is_local && !*visit->local_host)
		snprintf(visit->local_host, sizeof(visit->local_host), "localhost:%u",
			 visit->site->row.port);
	buffer_free(&visit->head);
	head_put_request(&visit->head, &visit->exchange->request, exchange_peer(visit->exchange),
			 text_or_null(visit->local_host));
}

/*
 * Development servers refuse a name that they do not know. Whoever has the token may be taken for
 * a visitor on the machine itself, and the public may not.
 */
static bool try_other_name(struct visit *visit, unsigned status)
{
	struct site *site = visit->site;
	bool is_refused = status == 400 || status == 403;

	if (visit->has_tried_other_name && !is_refused)
		site->prefers_localhost = *visit->local_host;
	if (!is_refused || visit->has_tried_other_name || !visit->may_repeat ||
	    site->row.is_public || site->row.is_localhost || *site->asked_as)
		return false;
	visit->has_tried_other_name = true;
	visit->has_heard = false;
	write_head(visit, !*visit->local_host);
	upstream_close(visit->upstream);
	visit->upstream = NULL;
	reach_sandbox(visit);
	return true;
}

/* This and the next give false once the visit has ended, or has no more to parse. */
static bool pass_on_head(struct visit *visit)
{
	const struct http_parser *answer = &visit->upstream->answer;
	unsigned status = answer->llhttp.status_code;
	bool has_body = visit->exchange->request.llhttp.method != HTTP_HEAD && status != 204 &&
			status != 304;
	autobuffer struct buffer headers = { 0 };

	if (status < 100 || (status < 200 && ++visit->interim_answers > INTERIM_ANSWERS_MAX)) {
		visit_fail(visit, 502, "the server in the sandbox gave no final answer");
		return false;
	}
	if (status < 200 && status != 101) {
		upstream_expect_answer(visit->upstream);
		return true;
	}
	if (try_other_name(visit, status))
		return false;
	head_put_answer(&headers, answer, text_or_null(visit->local_host),
			http_header(&visit->exchange->request, "Host"));
	if (status == 101) {
		switch_protocols(visit, buffer_text(&headers));
		return false;
	}
	if (!has_body || (answer->llhttp.flags & F_CONTENT_LENGTH && !head_is_chunked(answer)))
		exchange_begin_sized(visit->exchange, status, buffer_text(&headers));
	else
		exchange_begin(visit->exchange, status, buffer_text(&headers));
	if (!has_body)
		finish(visit);
	return has_body;
}

static bool parse_answer(struct visit *visit)
{
	struct evbuffer *input = bufferevent_get_input(visit->upstream->socket);
	struct http_parser *answer = &visit->upstream->answer;
	size_t len = evbuffer_get_contiguous_space(input), used;
	enum http_step step =
		http_parse(answer, (const char *)evbuffer_pullup(input, len), len, &used);

	evbuffer_drain(input, used);
	if (step == HTTP_INVALID) {
		visit_fail(visit, 502, "the server in the sandbox did not answer in plain HTTP/1");
		return false;
	}
	if (step == HTTP_HEAD_DONE)
		return pass_on_head(visit);
	exchange_write(visit->exchange, answer->body.data, answer->body.len);
	buffer_consume(&answer->body, answer->body.len);
	if (step == HTTP_MESSAGE_DONE) {
		finish(visit);
		return false;
	}
	if (exchange_is_congested(visit->exchange))
		bufferevent_disable(visit->upstream->socket, EV_READ);
	return evbuffer_get_length(input);
}

static void on_answer_bytes(struct bufferevent *socket, void *context)
{
	struct visit *visit = context;
	struct error err;

	bulk_read(socket);

	int greeted = visit->upstream->is_greeted ? 1 : tunnel_take_answer(socket, &err);

	if (greeted < 0)
		visit_fail(visit, 502, err.text);
	if (greeted <= 0)
		return;
	visit->upstream->is_greeted = visit->has_heard = true;
	for (bool has_more = evbuffer_get_length(bufferevent_get_input(socket)); has_more;)
		has_more = parse_answer(visit);
}

static void on_request_sent(struct bufferevent *socket, void *context)
{
	exchange_hold_body(((struct visit *)context)->exchange, false);
}

static void on_upstream_event(struct bufferevent *socket, short what, void *context)
{
	struct visit *visit = context;
	struct upstream *upstream = visit->upstream;

	/* A server that stops reading may still answer. */
	if (what & BEV_EVENT_WRITING)
		return;
	if (upstream->was_idle && !visit->has_heard && visit->may_repeat) {
		upstream_close(upstream);
		visit->upstream = NULL;
		reach_sandbox(visit);
	} else if (exchange_has_begun(visit->exchange) && what & BEV_EVENT_EOF &&
		   llhttp_message_needs_eof(&upstream->answer.llhttp)) {
		upstream->answer.keeps_alive = false;
		finish(visit);
	} else {
		visit_fail(
			visit, 502,
			"the server in the sandbox closed the connection, or the sandbox stopped");
	}
}

static void on_request_body(struct exchange *exchange, bool complete)
{
	struct visit *visit = exchange->context;
	struct buffer *body = &exchange->request.body;
	bool is_chunked = head_is_chunked(&exchange->request);

	visit->request_is_complete = complete;
	if (body->len && is_chunked)
		evbuffer_add_printf(output_of(visit), "%zx\r\n", body->len);
	evbuffer_add(output_of(visit), buffer_text(body), body->len);
	if (is_chunked)
		evbuffer_add_printf(output_of(visit), "%s%s", body->len ? "\r\n" : "",
				    complete ? "0\r\n\r\n" : "");
	buffer_consume(body, body->len);
	if (evbuffer_get_length(output_of(visit)) >= UPSTREAM_HIGH)
		exchange_hold_body(exchange, true);
}

static void send_request(struct visit *visit)
{
	struct error err;

	if (!(visit->upstream = upstream_get(visit->site, visit->may_repeat, &err))) {
		visit_fail(visit, 503,
			   err.code == EAGAIN
				   ? "the sandbox has too many connections; try again later"
				   : "the sandbox is not running");
		return;
	}
	bufferevent_setcb(visit->upstream->socket, on_answer_bytes, on_request_sent,
			  on_upstream_event, visit);
	evbuffer_add(output_of(visit), visit->head.data, visit->head.len);
	if (visit->waits)
		exchange_hold_body(visit->exchange, false);
}

static void on_waited(struct waiter *waiter, const struct error *failure)
{
	reach_sandbox(container_of(waiter, struct visit, waiter));
}

/* Visitors are not told why it does not run: that may be in its console's words. */
static void reach_sandbox(struct visit *visit)
{
	const struct port_row *port = &visit->site->row;
	struct core *core = visit->site->core;

	sandbox_note_use(core, port->sandbox_id);
	if (sandbox_is_ready(core, port->sandbox_id)) {
		send_request(visit);
		return;
	}

	exchange_hold_body(visit->exchange, true);
	if (visit->waits++ >= WAITS_MAX ||
	    !sandbox_wait_for_visit(core, port->sandbox_id, port->wakes, &visit->waiter))
		visit_fail(visit, 503, "the sandbox is not running");
}

static void on_client_drained(struct exchange *exchange)
{
	struct visit *visit = exchange->context;

	if (visit->upstream && exchange_has_begun(exchange))
		bufferevent_enable(visit->upstream->socket, EV_READ);
}

static void on_abandoned(struct exchange *exchange)
{
	end(exchange->context);
}

void visit_begin(struct site *site, struct exchange *exchange)
{
	static const struct exchange_ops ops = { on_request_body, on_client_drained, on_abandoned };
	struct http_parser *request = &exchange->request;
	uint8_t method = request->llhttp.method;

	if (site->visit_count == VISITS_MAX) {
		visit_refuse(exchange, 503,
			     "too many requests wait for this port; try again later");
		return;
	}

	struct visit *visit = xcalloc(1, sizeof(*visit));

	visit->site = site;
	visit->exchange = exchange;
	visit->waiter.on_done = on_waited;
	visit->is_websocket = head_asks_for_websocket(request);
	visit->may_repeat = (method == HTTP_GET || method == HTTP_HEAD) &&
			    !head_is_chunked(request) && !request->llhttp.content_length;
	write_head(visit,
		   site->row.is_localhost || (site->prefers_localhost && !site->row.is_public));
	LIST_INSERT_HEAD(&site->visits, visit, link);
	site->visit_count++;
	request->body_max = SIZE_MAX;
	exchange->ops = &ops;
	exchange->context = visit;
	exchange_allow_slow_body(exchange);
	reach_sandbox(visit);
}
