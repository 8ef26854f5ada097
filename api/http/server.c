#include "api/http/server.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <netdb.h>
#include <stdio.h>

#include "api/base/bulk_read.h"
#include "api/base/loop.h"
#include "api/http/acceptor.h"
#include "api/http/tls_socket.h"

#define INPUT_HIGH (64 * KIB)
#define LINGER_SECONDS 10
#define HELD_SECONDS 300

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
	bool allows_slow_body;
	bool is_idle;
	bool is_tls;
	unsigned hops;
	TAILQ_ENTRY(connection) idle_link;
	LIST_ENTRY(connection) link;
	char peer[INET6_ADDRSTRLEN];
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

static void set_idle(struct connection *connection, bool is_idle)
{
	if (connection->is_idle)
		TAILQ_REMOVE(&connection->server->idle, connection, idle_link);
	if (is_idle)
		TAILQ_INSERT_TAIL(&connection->server->idle, connection, idle_link);
	connection->is_idle = is_idle;
}

static void time_slow_body(struct connection *connection)
{
	if (!connection->allows_slow_body || connection->phase != READING_BODY)
		return;
	/* While a body is held nothing is read, so a client's departure would never be seen. */
	if (connection->server->stall_seconds)
		set_timer(connection,
			  connection->body_held ? HELD_SECONDS : connection->server->stall_seconds);
	else
		evtimer_del(connection->timer);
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
	LIST_REMOVE(connection, link);
	http_parser_free(&connection->exchange.request);
	if (connection->socket)
		bufferevent_free(connection->socket);
	event_free(connection->timer);
	set_idle(connection, false);
	connection->server->connection_count--;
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
	time_slow_body(connection);
	if (exchange->ops && exchange->ops->on_body && (complete || exchange->request.body.len))
		exchange->ops->on_body(exchange, complete);
}

static void on_head(struct connection *connection)
{
	const char *expect = http_header(&connection->exchange.request, "Expect");
	bool waits = expect && strcasecmp(expect, "100-continue") == 0;

	connection->phase = READING_BODY;
	set_idle(connection, false);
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
		connection->server->refuse(&connection->exchange, request->error_status,
					   request->error);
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
		socket_end_output(socket);
		set_idle(connection, true);
		set_timer(connection, LINGER_SECONDS);
	} else if (connection->phase == AWAITING_HEAD) {
		set_idle(connection, true);
		set_timer(connection, connection->server->request_seconds);
		read_on(connection);
	} else if (ops && ops->on_drained) {
		ops->on_drained(&connection->exchange);
	}
}

static void on_closed(struct bufferevent *socket, short what, void *context)
{
	if (!(what & BEV_EVENT_CONNECTED))
		destroy(context);
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
	destroy(context);
}

static bool make_room(struct http_server *server)
{
	if (!server->connections_max || server->connection_count < server->connections_max)
		return true;
	if (TAILQ_EMPTY(&server->idle))
		return false;
	destroy(TAILQ_FIRST(&server->idle));
	return true;
}

static struct connection *add_connection(struct http_server *server, struct bufferevent *socket)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));

	server->connection_count++;
	LIST_INSERT_HEAD(&server->connections, connection, link);
	connection->server = server;
	connection->socket = socket;
	connection->timer = timer_new(on_timeout, connection);
	http_parser_init(&connection->exchange.request, HTTP_REQUEST, 0);
	bufferevent_setcb(socket, on_readable, on_drained, on_closed, connection);
	bufferevent_set_max_single_write(socket, HTTP_OUTPUT_HIGH);
	if (server->stall_seconds)
		bufferevent_set_timeouts(socket, NULL,
					 &(struct timeval){ .tv_sec = server->stall_seconds });
	bufferevent_enable(socket, EV_READ);
	set_idle(connection, true);
	set_timer(connection, server->request_seconds);
	return connection;
}

static void on_accepted(void *context, int fd, const struct sockaddr *peer)
{
	struct http_server *server = context;

	if (!make_room(server)) {
		close(fd);
		return;
	}

	struct bufferevent *socket =
		server->get_tls ? socket_new_tls(fd, server->get_tls(server->context))
				: bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE);

	if (!socket)
		return;

	struct connection *connection = add_connection(server, socket);

	connection->is_tls = server->get_tls;
	if (peer->sa_family != AF_UNIX)
		getnameinfo(peer, sizeof(struct sockaddr_storage), connection->peer,
			    sizeof(connection->peer), NULL, 0, NI_NUMERICHOST);
}

void http_server_take_over(struct http_server *server, struct bufferevent *socket,
			   const struct handed_over *client)
{
	if (!make_room(server)) {
		bufferevent_free(socket);
		return;
	}

	struct connection *connection = add_connection(server, socket);

	snprintf(connection->peer, sizeof(connection->peer), "%s", client->peer);
	connection->is_tls = client->is_tls;
	connection->hops = client->hops;
	read_on(connection);
}

void http_server_start(struct http_server *server, int listen_fd)
{
	TAILQ_INIT(&server->idle);
	if (listen_fd >= 0)
		acceptor_new(listen_fd, on_accepted, server);
}

void http_server_adopt(struct http_server *server, int fd)
{
	on_accepted(server, fd, &(struct sockaddr){ .sa_family = AF_UNIX });
}

void http_server_cut(struct http_server *server)
{
	for (struct connection *next, *connection = LIST_FIRST(&server->connections); connection;
	     connection = next) {
		next = LIST_NEXT(connection, link);
		destroy(connection);
	}
}

void exchange_cut(struct exchange *exchange)
{
	destroy(connection_of(exchange));
}

void exchange_allow_slow_body(struct exchange *exchange)
{
	connection_of(exchange)->allows_slow_body = true;
	time_slow_body(connection_of(exchange));
}

void exchange_hold_body(struct exchange *exchange, bool hold)
{
	struct connection *connection = connection_of(exchange);

	if (connection->body_held && !hold)
		read_on(connection);
	connection->body_held = hold;
	time_slow_body(connection);
}

static bool will_close(const struct connection *connection)
{
	return connection->phase != HANDLING || !connection->exchange.request.keeps_alive;
}

static void write_head(struct connection *connection, unsigned status, const char *headers)
{
	connection->has_begun = true;
	if (connection->server->answers_by_class)
		connection->server->answers_by_class[status / 100]++;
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

static void free_storage(const void *data, size_t len, void *storage)
{
	free(storage);
}

void exchange_answer_json(struct exchange *exchange, unsigned status, const char *headers,
			  struct buffer *json)
{
	struct connection *connection = connection_of(exchange);

	write_head(connection, status, headers);
	evbuffer_add_printf(output_of(connection),
			    "Content-Type: application/json\r\n" HTTP_NOT_CACHED
			    "Content-Length: %zu\r\n\r\n",
			    json->len);
	if (exchange->request.llhttp.method == HTTP_HEAD)
		free(json->storage);
	else
		evbuffer_add_reference(output_of(connection), json->data, json->len, free_storage,
				       json->storage);
	*json = (struct buffer){ 0 };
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

void exchange_begin_sized(struct exchange *exchange, unsigned status, const char *headers)
{
	write_head(connection_of(exchange), status, headers);
	evbuffer_add(output_of(connection_of(exchange)), "\r\n", 2);
}

struct bufferevent *exchange_switch_protocols(struct exchange *exchange, const char *headers)
{
	struct connection *connection = connection_of(exchange);
	struct bufferevent *socket = connection->socket;

	exchange->request.keeps_alive = true;
	exchange_begin_sized(exchange, 101, headers);
	exchange->ops = NULL;
	connection->socket = NULL;
	destroy(connection);
	return socket;
}

struct bufferevent *exchange_give_up(struct exchange *exchange, bool is_last, struct buffer *head)
{
	struct connection *connection = connection_of(exchange);
	const struct http_parser *request = &exchange->request;
	struct bufferevent *socket = connection->socket;

	buffer_printf(head, "%s %s HTTP/1.%u\r\n", http_method(request),
		      buffer_text(&request->target), request->llhttp.http_minor);
	/* "Expect" has been answered. */
	for (const char *name = NULL, *value; http_next_header(request, &name, &value);)
		if (strcasecmp(name, "Expect") != 0 &&
		    !(is_last && strcasecmp(name, "Connection") == 0))
			buffer_printf(head, "%s: %s\r\n", name, value);
	buffer_printf(head, "%s\r\n", is_last ? "Connection: close\r\n" : "");
	exchange->ops = NULL;
	connection->socket = NULL;
	destroy(connection);
	return socket;
}

unsigned exchange_hops(const struct exchange *exchange)
{
	return connection_of(exchange)->hops;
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
	connection->allows_slow_body = false;
	exchange->ops = NULL;
	exchange->context = NULL;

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

const char *exchange_peer(const struct exchange *exchange)
{
	return connection_of(exchange)->peer;
}

bool exchange_is_tls(const struct exchange *exchange)
{
	return connection_of(exchange)->is_tls;
}

bool exchange_has_begun(const struct exchange *exchange)
{
	return connection_of(exchange)->has_begun;
}

void exchange_send_now(struct exchange *exchange)
{
	socket_send_now(connection_of(exchange)->socket);
}

bool exchange_is_congested(const struct exchange *exchange)
{
	return evbuffer_get_length(output_of(connection_of(exchange))) >= HTTP_OUTPUT_HIGH;
}
