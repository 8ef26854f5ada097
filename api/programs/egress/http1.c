/*
 * Relays HTTP/1, one request at a time. Each message is parsed and written anew, so the server sees
 * the requests that were judged and no others.
 */
#include "api/model/json_values.h"
#include "api/programs/egress/exchange.h"
#include "api/programs/egress/parse/http1_reader.h"

#define STATUS_SWITCHING 101
#define STATUS_BAD_REQUEST 400
#define STATUS_HEAD_TOO_LARGE 431
/* A chunk's size is filled in afterwards, so it has a fixed width. */
#define CHUNK_START "00000000\r\n"
#define CHUNK_DIGITS 8

struct http1 {
	struct connection *connection;
	struct leg *guest, *server;
	struct http1_reader request, answer;

	struct exchange *exchange; /* NULL between requests */
	bool asks_for_websocket, is_websocket;
	bool has_answered; /* with a final head */
	bool sends_chunks; /* to the guest */
	bool is_last;
};

static void put_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text));
}

static bool is_hop_by_hop(const struct header *header)
{
	static const char *const names[] = {
		"connection", "keep-alive",	  "transfer-encoding",
		"upgrade",    "proxy-connection", "proxy-authorization"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (header_is(header, names[i]))
			return true;
	return false;
}

static void put_headers(struct buffer *out, const struct header_list *headers)
{
	for_each_header(header, headers) {
		if (is_hop_by_hop(header))
			continue;
		put_text(out, header->name);
		put_text(out, ": ");
		put_text(out, header->value);
		put_text(out, "\r\n");
	}
}

static void end_head(struct buffer *out, bool is_chunked, bool is_websocket, bool is_last)
{
	if (is_chunked)
		put_text(out, "Transfer-Encoding: chunked\r\n");
	if (is_websocket)
		put_text(out, "Upgrade: websocket\r\nConnection: Upgrade\r\n");
	else if (is_last)
		put_text(out, "Connection: close\r\n");
	put_text(out, "\r\n");
}

static size_t begin_chunk(struct buffer *out, bool is_chunked)
{
	if (is_chunked)
		put_text(out, CHUNK_START);
	return out->len;
}

static void end_chunk(struct buffer *out, bool is_chunked, size_t start)
{
	char digits[CHUNK_DIGITS + 1];

	if (!is_chunked)
		return;
	if (out->len == start) { /* which would be the last */
		out->len -= strlen(CHUNK_START);
		return;
	}
	snprintf(digits, sizeof(digits), "%08x", (unsigned)(out->len - start));
	memcpy(out->data + start - strlen(CHUNK_START), digits, CHUNK_DIGITS);
	put_text(out, "\r\n");
}

static void end_exchange(struct http1 *http)
{
	exchange_end(http->exchange);
	http->exchange = NULL;
}

/* For an exchange that is refused or has failed. Once a head has gone, only a reset can say so. */
static int break_off(struct http1 *http)
{
	struct buffer *out = &http->guest->out;
	struct header_list headers = { 0 };

	if (http->has_answered) {
		connection_cut(http->connection, NULL, NULL);
		return -1;
	}

	autofree char *body = exchange_explain(http->exchange, &headers);

	buffer_printf(out, "HTTP/1.1 %u %s\r\n", http->exchange->status,
		      text_equal(http->exchange->verdict, "failed") ? "Bad Gateway"
								    : "Refused by Sandboxer");
	put_headers(out, &headers);
	end_head(out, false, false, true);
	put_text(out, body);
	headers_free(&headers);
	end_exchange(http);
	connection_finish(http->connection);
	return -1;
}

static int fail(struct http1 *http, const char *reason)
{
	exchange_fail(http->exchange, reason);
	return break_off(http);
}

static bool is_over(const struct http1 *http)
{
	return http->connection->stage != GUEST_RELAYED;
}

/* Requests */

static void put_request_line(struct http1 *http, const char *method)
{
	const struct connection *connection = http->connection;
	struct buffer *out = &http->server->out;
	bool is_for_proxy = connection_ends_at_proxy(connection);

	put_text(out, method);
	put_text(out, " ");
	if (is_for_proxy) {
		struct place server = connection->verdict.server;

		/* The port brings an IPv6 address its brackets. */
		server.port = server.last_port = *server.name ? 0 : server.port;
		buffer_printf(out, "http://%s", place_text(&server));
	}
	if (!is_for_proxy || *buffer_text(&http->request.first) == '/')
		put_text(out, buffer_text(&http->request.first));
	put_text(out,
		 http1_reader_is_version_1_1(&http->request) ? " HTTP/1.1\r\n" : " HTTP/1.0\r\n");
	autofree char *login =
		is_for_proxy ? upstream_proxy_header(&connection->tenant->rules.node->proxy) : NULL;

	put_text(out, login ?: "");
}

static int on_request_head(void *context)
{
	struct http1 *http = context;
	struct http1_reader *request = &http->request;
	const llhttp_t *parser = &request->parser;
	const char *method = llhttp_method_name(parser->method);
	bool has_body = http1_reader_is_chunked(request) || parser->content_length;
	bool takes_body = parser->method == HTTP_POST || parser->method == HTTP_PUT ||
			  parser->method == HTTP_PATCH;

	http->exchange = exchange_begin(http->connection, method, buffer_text(&request->first),
					&request->headers);
	if (!exchange_is_allowed(http->exchange))
		return break_off(http);
	/* After any other upgrade, nothing would hold the guest to this host. */
	http->asks_for_websocket =
		parser->method == HTTP_GET && !has_body &&
		strcasecmp(headers_get(&request->headers, "upgrade") ?: "", "websocket") == 0;
	/* A server that ignores a body would take it for the next request. */
	http->is_last = !llhttp_should_keep_alive(parser) ||
			!http1_reader_is_version_1_1(request) || (has_body && !takes_body);
	put_request_line(http, method);
	put_headers(&http->server->out, &request->headers);
	end_head(&http->server->out, http1_reader_is_chunked(request), http->asks_for_websocket,
		 http->is_last);
	return 0;
}

static int on_request_body(void *context, const char *data, size_t len)
{
	struct http1 *http = context;
	struct buffer *out = &http->server->out;
	size_t start = begin_chunk(out, http1_reader_is_chunked(&http->request));

	buffer_append(out, data, len);
	end_chunk(out, http1_reader_is_chunked(&http->request), start);
	http->exchange->sent += len;
	return 0;
}

static void refuse_malformed(struct http1 *http)
{
	if (http->exchange) {
		connection_cut(http->connection, NULL, NULL);
		return;
	}
	http->exchange = exchange_begin_unread(http->connection,
					       http->request.is_too_large ? STATUS_HEAD_TOO_LARGE
									  : STATUS_BAD_REQUEST,
					       http1_reader_problem(&http->request));
	break_off(http);
}

/* A guest may end its side after a request and still read, or may have lost interest. */
static bool take_end_of_requests(struct http1 *http)
{
	if (!http->exchange)
		connection_finish(http->connection);
	else if (!http->request.is_complete)
		connection_cut(http->connection, NULL, NULL);
	else
		return leg_shut(http->server);
	return true;
}

/* Its trailers are dropped: they would be headers that nobody has judged. */
static bool take_request(struct http1 *http)
{
	struct buffer *input = &http->guest->in;

	if (!input->len)
		return http->guest->has_ended && take_end_of_requests(http);
	if (leg_is_congested(http->server) || (http->request.is_complete && !http->is_websocket))
		return false;
	if (http->is_websocket && http->exchange) {
		buffer_append(&http->server->out, input->data, input->len);
		http->exchange->sent += input->len;
		buffer_consume(input, input->len);
	} else if (!http1_reader_feed(&http->request, input)) {
		if (!is_over(http))
			refuse_malformed(http);
	} else if (http->request.is_complete && http1_reader_is_chunked(&http->request)) {
		put_text(&http->server->out, "0\r\n\r\n");
	}
	return true;
}

/* Answers */

static void put_answer_head(struct http1 *http, const char *reason, bool is_final)
{
	struct buffer *out = &http->guest->out;
	char start[sizeof("HTTP/1.1 65535 ")];

	snprintf(start, sizeof(start), "HTTP/1.1 %03u ", http->answer.parser.status_code);
	put_text(out, start);
	put_text(out, reason);
	put_text(out, "\r\n");
	put_headers(out, &http->answer.headers);
	end_head(out, http->sends_chunks, http->is_websocket, is_final && http->is_last);
}

static int on_answer_head(void *context)
{
	struct http1 *http = context;
	struct http1_reader *answer = &http->answer;
	unsigned status = answer->parser.status_code;
	bool has_body = exchange_expects_body(http->exchange, status);
	bool is_final = status >= 200 || status == STATUS_SWITCHING;
	autofree char *reason = xstrdup(buffer_text(&answer->first));

	http->is_websocket = status == STATUS_SWITCHING;
	if (status < 100 ||
	    (http->is_websocket &&
	     (!http->asks_for_websocket ||
	      strcasecmp(headers_get(&answer->headers, "upgrade") ?: "", "websocket") != 0)))
		return fail(http, "the server's status makes no sense here");
	if (!exchange_take_head(http->exchange, status, &answer->headers) ||
	    !needles_redact_text(http->exchange->needles, &reason))
		return fail(http, "the server's answer could not be searched for secrets");
	http->has_answered = is_final;
	http->sends_chunks = has_body && !headers_get(&answer->headers, "content-length") &&
			     http1_reader_is_version_1_1(&http->request);
	/* After an early answer, the two sides might not agree on where the next request begins. */
	if (is_final)
		http->is_last |= !http->request.is_complete ||
				 answer->parser.flags & F_CONNECTION_CLOSE ||
				 !http1_reader_is_version_1_1(answer) ||
				 (has_body && llhttp_message_needs_eof(&answer->parser));
	put_answer_head(http, reason, is_final);
	return !has_body;
}

static int put_body(struct http1 *http, const char *data, size_t len, bool is_end)
{
	struct answer_body *body = &http->exchange->body;
	struct buffer *out = &http->guest->out;
	size_t start = begin_chunk(out, http->sends_chunks);
	bool is_sound =
		is_end ? answer_body_end(body, out) : answer_body_feed(body, data, len, out);

	end_chunk(out, http->sends_chunks, start);
	http->exchange->received += len;
	return is_sound ? 0
			: fail(http, "the server's answer was broken, or could not be searched for "
				     "secrets");
}

static int on_answer_body(void *context, const char *data, size_t len)
{
	return put_body(context, data, len, false);
}

static void end_answer(struct http1 *http)
{
	if (put_body(http, NULL, 0, true) < 0 ||
	    (!exchange_take_trailers(http->exchange, &http->answer.trailers) &&
	     break_off(http) < 0))
		return;
	if (http->sends_chunks) {
		put_text(&http->guest->out, "0\r\n");
		put_headers(&http->guest->out, &http->answer.trailers);
		put_text(&http->guest->out, "\r\n");
	}
	end_exchange(http);
	if (http->is_last || http->is_websocket) {
		connection_finish(http->connection);
		return;
	}
	http1_reader_reset(&http->request);
	http1_reader_reset(&http->answer);
	http->has_answered = http->sends_chunks = false;
}

/* With no answer begun, the guest sees just what it would have: clients know to try again then. */
static void take_end_of_answers(struct http1 *http)
{
	if (http->is_websocket) {
		end_answer(http);
	} else if (!http->has_answered) {
		exchange_fail(http->exchange, "the server closed the connection with no answer");
		connection_finish(http->connection);
	} else if (http->server->has_failed || !http1_reader_end(&http->answer)) {
		fail(http, "the server closed the connection within its answer");
	}
}

static bool take_answer(struct http1 *http)
{
	struct buffer *input = &http->server->in;
	bool has_news = input->len || http->server->has_ended;

	if (!http->exchange) {
		/* One that is in trouble has no server, and waits for the request to answer. */
		if (!has_news || *http->connection->trouble)
			return false;
		connection_finish(http->connection);
	} else if (leg_is_congested(http->guest)) {
		return false;
	} else if (http->exchange->body.is_behind) {
		put_body(http, NULL, 0, false);
	} else if (http->answer.is_complete && !http->has_answered) {
		http1_reader_reset(&http->answer);
	} else if (http->answer.is_complete && !http->is_websocket) {
		end_answer(http);
	} else if (!input->len) {
		if (has_news)
			take_end_of_answers(http);
		return has_news;
	} else if (http->is_websocket) {
		put_body(http, input->data, input->len, false);
		buffer_consume(input, input->len);
	} else if (!http1_reader_feed(&http->answer, input) && !is_over(http)) {
		fail(http, "the server's answer is malformed, or its head exceeds 64 KiB");
	}
	return true;
}

/* Answers come first, so that nothing which a server sends unasked is taken for one. */
static bool step(void *relay)
{
	bool has_changed = false;

	while (!is_over(relay) && take_answer(relay))
		has_changed = true;
	return (!is_over(relay) && take_request(relay)) || has_changed;
}

static void *open_relay(struct connection *connection)
{
	static const struct http1_reader_ops of_requests = { on_request_head, on_request_body },
					     of_answers = { on_answer_head, on_answer_body };
	struct http1 *http = xcalloc(1, sizeof(*http));

	*http = (struct http1){ connection, &connection->guest, .server = &connection->server };
	http1_reader_init(&http->request, HTTP_REQUEST, &of_requests, http);
	http1_reader_init(&http->answer, HTTP_RESPONSE, &of_answers, http);
	return http;
}

static size_t memory(const void *relay)
{
	const struct http1 *http = relay;

	return http->request.headers.bytes + http->answer.headers.bytes +
	       (http->exchange ? answer_body_memory(&http->exchange->body) : 0);
}

static void close_relay(void *relay)
{
	struct http1 *http = relay;

	if (http->exchange)
		end_exchange(http);
	http1_reader_free(&http->request);
	http1_reader_free(&http->answer);
	free(http);
}

const struct relay_ops http1_relay = { open_relay, step, memory, close_relay };
