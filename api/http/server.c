#include "api/http/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <string.h>
#include <sys/socket.h>

#include "api/http/answer.h"
#include "api/http/bulk_read.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/log.h"

#define INPUT_HIGH (64 * KIB)
#define LINGER_SECONDS 10

enum phase {
	AWAITING_HEAD,
	READING_BODY,
	HANDLING, /* the request is complete; what follows it waits */
	CLOSING,  /* input is discarded: closing on unread bytes could destroy the answer */
};

struct connection {
	struct exchange exchange;
	struct http_server *server;
	struct bufferevent *socket;
	struct event *timer;
	enum phase phase;
	bool body_held;
	bool has_begun;
	bool chunked;
};

static struct connection *connection_of(const struct exchange *exchange)
{
	return container_of(exchange, struct connection, exchange);
}

static struct evbuffer *output_of(const struct connection *connection)
{
	return bufferevent_get_output(connection->socket);
}

static void set_timer(struct connection *connection, long seconds)
{
	evtimer_add(connection->timer, &(struct timeval){ .tv_sec = seconds });
}

static void abandon_handler(struct connection *connection)
{
	const struct exchange_ops *ops = connection->exchange.ops;

	connection->exchange.ops = NULL;
	if (ops && ops->on_abandoned)
		ops->on_abandoned(&connection->exchange);
}

static void destroy(struct connection *connection)
{
	abandon_handler(connection);
	http_parser_free(&connection->exchange.request);
	bufferevent_free(connection->socket);
	event_free(connection->timer);
	free(connection);
}

/* Parsing goes on from the loop, never from inside a handler's call. */
static void read_on(struct connection *connection)
{
	bufferevent_enable(connection->socket, EV_READ);
	bufferevent_trigger(connection->socket, EV_READ,
			    BEV_TRIG_IGNORE_WATERMARKS | BEV_TRIG_DEFER_CALLBACKS);
}

static void pass_on_body(struct connection *connection, bool complete)
{
	struct exchange *exchange = &connection->exchange;

	if (complete) {
		connection->phase = HANDLING;
		evtimer_del(connection->timer);
	}
	if (exchange->ops && exchange->ops->on_body && (complete || exchange->request.body.len))
		exchange->ops->on_body(exchange, complete);
}

static void on_head(struct connection *connection)
{
	const char *expect = http_header(&connection->exchange.request, "Expect");
	bool waits = expect && strcasecmp(expect, "100-continue") == 0;

	connection->phase = READING_BODY;
	connection->server->handle(connection->server->context, &connection->exchange);
	if (waits && connection->phase == READING_BODY && !connection->has_begun)
		evbuffer_add_printf(output_of(connection), "HTTP/1.1 100 Continue\r\n\r\n");
}

static void refuse(struct connection *connection)
{
	const struct http_parser *request = &connection->exchange.request;

	abandon_handler(connection);
	if (connection->has_begun)
		exchange_break(&connection->exchange);
	else
		answer_error(&connection->exchange, request->error_status, "%s", request->error);
}

static bool may_parse(const struct connection *connection)
{
	if (connection->phase == AWAITING_HEAD)
		return !exchange_is_congested(&connection->exchange);
	return connection->phase == READING_BODY && !connection->body_held;
}

static void on_readable(struct bufferevent *socket, void *context)
{
	struct connection *connection = context;
	struct evbuffer *input = bufferevent_get_input(socket);
	enum http_step step = HTTP_HEAD_DONE;

	if (connection->phase == READING_BODY && !connection->body_held)
		bulk_read(socket);
	while (may_parse(connection) && (step != HTTP_NEEDS_MORE || evbuffer_get_length(input))) {
		size_t len = evbuffer_get_length(input), used;

		step = http_parse(&connection->exchange.request,
				  (const char *)evbuffer_pullup(input, len), len, &used);
		evbuffer_drain(input, used);
		if (step == HTTP_INVALID)
			refuse(connection);
		else if (step == HTTP_HEAD_DONE)
			on_head(connection);
		else
			pass_on_body(connection, step == HTTP_MESSAGE_DONE);
	}
	if (connection->phase == CLOSING)
		evbuffer_drain(input, SIZE_MAX);
	/* Below that we keep reading, which is how a client's departure is noticed. */
	if (evbuffer_get_length(input) >= INPUT_HIGH)
		bufferevent_disable(socket, EV_READ);
}

static void on_drained(struct bufferevent *socket, void *context)
{
	struct connection *connection = context;
	const struct exchange_ops *ops = connection->exchange.ops;

	if (connection->phase == CLOSING) {
		shutdown(bufferevent_getfd(socket), SHUT_WR);
		set_timer(connection, LINGER_SECONDS);
	} else if (connection->phase == AWAITING_HEAD) {
		set_timer(connection, HTTP_REQUEST_SECONDS);
		read_on(connection);
	} else if (ops && ops->on_drained) {
		ops->on_drained(&connection->exchange);
	}
}

static void on_closed(struct bufferevent *socket, short what, void *context)
{
	destroy(context);
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
	destroy(context);
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t fd,
			struct sockaddr *address, int size, void *context)
{
	struct event_base *base = evconnlistener_get_base(listener);
	struct connection *connection = xcalloc(1, sizeof(*connection));

	connection->server = context;
	connection->socket = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
	connection->timer = evtimer_new(base, on_timeout, connection);
	http_parser_init(&connection->exchange.request, HTTP_REQUEST, 0);
	bufferevent_setcb(connection->socket, on_readable, on_drained, on_closed, connection);
	bufferevent_set_max_single_write(connection->socket, HTTP_OUTPUT_HIGH);
	bufferevent_enable(connection->socket, EV_READ);
	set_timer(connection, HTTP_REQUEST_SECONDS);
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
	evconnlistener_enable(((struct http_server *)context)->listener);
}

/* Out of descriptors, as a rule. Trying again at once would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *context)
{
	log_line("accept a connection: %m");
	evconnlistener_disable(listener);
	evtimer_add(((struct http_server *)context)->retry, &(struct timeval){ .tv_sec = 1 });
}

int http_server_init(struct http_server *server, struct event_base *base, int listen_fd,
		     http_handler *handle, void *context, struct error *err)
{
	*server = (struct http_server){ .handle = handle, .context = context };
	server->retry = evtimer_new(base, on_retry, server);
	server->listener =
		evconnlistener_new(base, on_accepted, server, LEV_OPT_CLOSE_ON_EXEC, 0, listen_fd);
	if (!server->listener)
		return error_set(err, errno, "serve the API");
	evconnlistener_set_error_cb(server->listener, on_accept_failed);
	return 0;
}

void exchange_allow_slow_body(struct exchange *exchange)
{
	evtimer_del(connection_of(exchange)->timer);
}

void exchange_hold_body(struct exchange *exchange, bool hold)
{
	struct connection *connection = connection_of(exchange);

	if (connection->body_held && !hold)
		read_on(connection);
	connection->body_held = hold;
}

static bool will_close(const struct connection *connection)
{
	return connection->phase != HANDLING || !connection->exchange.request.keeps_alive;
}

static void write_head(struct connection *connection, unsigned status, const char *headers)
{
	connection->has_begun = true;
	evbuffer_add_printf(output_of(connection), "HTTP/1.1 %u %s\r\n%s%s", status,
			    http_reason(status), headers ?: "",
			    will_close(connection) ? "Connection: close\r\n" : "");
}

void exchange_answer(struct exchange *exchange, unsigned status, const char *headers,
		     const void *body, size_t len)
{
	struct connection *connection = connection_of(exchange);

	write_head(connection, status, headers);
	if (status != 204)
		evbuffer_add_printf(output_of(connection), "Content-Length: %zu\r\n", len);
	evbuffer_add(output_of(connection), "\r\n", 2);
	if (exchange->request.llhttp.method != HTTP_HEAD)
		exchange_write(exchange, body, len);
	exchange_finish(exchange);
}

void exchange_begin(struct exchange *exchange, unsigned status, const char *headers)
{
	struct connection *connection = connection_of(exchange);

	/* For HTTP/1.0, the end of the connection is the end of the body. */
	connection->chunked = exchange->request.llhttp.http_minor > 0;
	exchange->request.keeps_alive &= connection->chunked;
	write_head(connection, status, headers);
	evbuffer_add_printf(output_of(connection), "%s\r\n",
			    connection->chunked ? "Transfer-Encoding: chunked\r\n" : "");
}

void exchange_write(struct exchange *exchange, const void *data, size_t len)
{
	struct connection *connection = connection_of(exchange);

	if (!len)
		return;
	if (connection->chunked)
		evbuffer_add_printf(output_of(connection), "%zx\r\n", len);
	evbuffer_add(output_of(connection), data, len);
	if (connection->chunked)
		evbuffer_add(output_of(connection), "\r\n", 2);
}

void exchange_finish(struct exchange *exchange)
{
	struct connection *connection = connection_of(exchange);

	if (connection->chunked)
		evbuffer_add_printf(output_of(connection), "0\r\n\r\n");
	connection->phase = will_close(connection) ? CLOSING : AWAITING_HEAD;
	connection->has_begun = connection->chunked = connection->body_held = false;
	exchange->ops = NULL;
	exchange->context = NULL;
	exchange->answers_bytes = false;
	http_parser_next(&exchange->request, 0);
	/* The next time limit starts once this answer is out, however slowly it is read. */
	evtimer_del(connection->timer);
	if (connection->phase == CLOSING)
		read_on(connection);
	if (!evbuffer_get_length(output_of(connection)))
		bufferevent_trigger(connection->socket, EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
}

void exchange_break(struct exchange *exchange)
{
	connection_of(exchange)->chunked = false;
	exchange->request.keeps_alive = false;
	exchange_finish(exchange);
}

bool exchange_has_begun(const struct exchange *exchange)
{
	return connection_of(exchange)->has_begun;
}

bool exchange_is_congested(const struct exchange *exchange)
{
	return evbuffer_get_length(output_of(connection_of(exchange))) >= HTTP_OUTPUT_HIGH;
}
