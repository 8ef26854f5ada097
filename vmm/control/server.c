#include "vmm/control/server.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/proto/http.h"
#include "vmm/control/events.h"

#define EVENT_BACKLOG_MAX (64 * KIB)

struct client {
	int fd;
	struct http_parser parser;
	struct descriptors fds;
	struct buffer input, output;
	bool closing; /* once the output is sent */
	bool listens; /* to events, and so asks nothing more */
	uint64_t last_active_ns;
};

static void set_body(struct control_reply *reply, unsigned status, json_t *body)
{
	autofree char *text = json_dumps(body, JSON_COMPACT);

	json_decref(body);
	buffer_free(&reply->body);
	buffer_printf(&reply->body, "%s\n", text ?: "{}");
	reply->status = status;
}

void reply_with_json(struct control_reply *reply, json_t *body)
{
	set_body(reply, 200, body);
}

static void set_fault(struct control_reply *reply, unsigned status, const char *message, int code)
{
	set_body(reply, status,
		 json_pack("{soso*}", "fault_message", json_from_text(message), "errno",
			   code ? json_integer(code) : NULL));
}

void reply_with_fault(struct control_reply *reply, const struct error *cause)
{
	set_fault(reply, 400, cause->text, cause->code);
}

void server_init(struct server *server, int listen_fd, server_handler *handle, void *context)
{
	*server = (struct server){ .listen_fd = listen_fd, .handle = handle, .context = context };
}

static void drop_client(struct server *server, unsigned index)
{
	struct client *client = server->clients[index];

	close_fd(&client->fd);
	http_parser_free(&client->parser);
	descriptors_close(&client->fds);
	buffer_free(&client->input);
	buffer_free(&client->output);
	free(client);
	server->clients[index] = server->clients[--server->client_count];
}

/* When the table is full, the client that has been quiet longest makes room. */
void server_adopt(struct server *server, int client_fd)
{
	struct client *client = xcalloc(1, sizeof(*client));
	unsigned oldest = 0;

	if (server->client_count == SERVER_CLIENTS_MAX) {
		for (unsigned i = 1; i < server->client_count; i++)
			if (server->clients[i]->last_active_ns <
			    server->clients[oldest]->last_active_ns)
				oldest = i;
		drop_client(server, oldest);
	}
	client->fd = client_fd;
	client->last_active_ns = clock_now_ns();
	http_parser_init(&client->parser, HTTP_REQUEST, CONTROL_BODY_MAX);
	server->clients[server->client_count++] = client;
}

void server_handle(struct server *server, struct control_request *request,
		   struct control_reply *reply)
{
	server->handle(server->context, request, reply);
	events_follow_request(server, request, reply);
}

static void handle_request(struct server *server, struct client *client,
			   struct control_reply *reply)
{
	const struct http_parser *parser = &client->parser;
	const char *names = http_header(parser, CONTROL_DESCRIPTORS_HEADER);
	struct control_request request = { http_method(parser), buffer_text(&parser->target),
					   .fds = &client->fds };
	struct error err;

	if (descriptors_name(&client->fds, names, &err) < 0 ||
	    (parser->body.len &&
	     !(request.body = fields_parse(parser->body.data, parser->body.len, &err))))
		reply_with_fault(reply, &err);
	else
		server_handle(server, &request, reply);
	json_decref(request.body);
}

static void queue_reply(struct client *client, struct control_reply *reply)
{
	struct buffer *out = &client->output;

	buffer_printf(out, "HTTP/1.1 %u %s\r\n%s", reply->status, http_reason(reply->status),
		      client->closing ? "Connection: close\r\n" : "");
	if (reply->status != 204)
		buffer_printf(out, "Content-Type: application/json\r\nContent-Length: %zu\r\n",
			      reply->body.len);
	buffer_printf(out, "\r\n");
	if (reply->status != 204)
		buffer_append(out, reply->body.data, reply->body.len);
	buffer_free(&reply->body);
}

/* At once, since the process may be about to exit. One who reads nothing is cut off. */
static void send_event(struct client *client, const json_t *event)
{
	autofree char *text = json_dumps(event, JSON_COMPACT);

	if (text && !client->closing)
		buffer_printf(&client->output, "%s\n", text);

	ssize_t sent = unix_send(client->fd, client->output.data, client->output.len, NULL);

	buffer_consume(&client->output, MAX(sent, 0));
	client->closing |= client->output.len > EVENT_BACKLOG_MAX;
}

void server_announce(struct server *server, json_t *event)
{
	json_decref(server->last_event);
	server->last_event = event;
	for (unsigned i = 0; i < server->client_count; i++)
		if (server->clients[i]->listens)
			send_event(server->clients[i], event);
}

static void begin_events(struct server *server, struct client *client)
{
	client->listens = true;
	client->last_active_ns = UINT64_MAX; /* being quiet is no reason to drop it */
	buffer_printf(&client->output, "HTTP/1.1 200 OK\r\nConnection: close\r\n"
				       "Content-Type: application/x-ndjson\r\n\r\n");
	send_event(client, server->last_event);
}

/* True if it answered a request. */
static bool answer_next(struct server *server, struct client *client)
{
	struct control_reply reply = { .status = 204 };
	enum http_step step;

	if (client->listens) {
		buffer_free(&client->input);
		return false;
	}
	do {
		size_t used;

		step = http_parse(&client->parser, client->input.data, client->input.len, &used);
		buffer_consume(&client->input, used);
	} while (step == HTTP_HEAD_DONE);
	if (step == HTTP_NEEDS_MORE)
		return false;
	if (step != HTTP_INVALID && text_equal(http_method(&client->parser), "GET") &&
	    text_equal(buffer_text(&client->parser.target), "/events")) {
		begin_events(server, client);
		return client->output.len;
	}

	client->closing = step == HTTP_INVALID || !client->parser.keeps_alive;
	if (step == HTTP_INVALID)
		set_fault(&reply, client->parser.error_status, client->parser.error, 0);
	else
		handle_request(server, client, &reply);
	queue_reply(client, &reply);
	descriptors_close(&client->fds);
	http_parser_next(&client->parser, CONTROL_BODY_MAX);
	return true;
}

/* False if the client is to be dropped. Nothing is read while an answer is waiting to go out. */
static bool serve_client(struct server *server, struct client *client)
{
	if (!client->listens)
		client->last_active_ns = clock_now_ns();
	if (!client->output.len) {
		ssize_t len = unix_receive(client->fd, buffer_reserve(&client->input, 2048), 2048,
					   &client->fds.list);

		if (len <= 0)
			return len < 0 && errno == EAGAIN;
		buffer_commit(&client->input, len);
	}
	while (client->output.len || (!client->closing && answer_next(server, client))) {
		ssize_t sent = unix_send(client->fd, client->output.data, client->output.len, NULL);

		if (sent < 0)
			return errno == EAGAIN;
		buffer_consume(&client->output, sent);
	}
	return !client->closing;
}

void server_turn(struct server *server, struct pollfd *extra, unsigned extra_count)
{
	struct pollfd fds[SERVER_CLIENTS_MAX + 1 + SERVER_EXTRA_FDS_MAX] = { 0 };
	unsigned clients = server->client_count;
	struct pollfd *listener = &fds[clients];

	assert(extra_count <= SERVER_EXTRA_FDS_MAX);
	for (unsigned i = 0; i < clients; i++) {
		fds[i].fd = server->clients[i]->fd;
		fds[i].events = server->clients[i]->output.len ? POLLOUT : POLLIN;
	}
	*listener = (struct pollfd){ .fd = server->listen_fd, .events = POLLIN };
	for (unsigned i = 0; i < extra_count; i++)
		listener[1 + i] = (struct pollfd){ .fd = extra[i].fd, .events = extra[i].events };

	poll(fds, clients + 1 + extra_count, -1);

	memcpy(extra, listener + 1, extra_count * sizeof(*extra));
	/* Downwards, because dropping one moves the last into its place. */
	for (unsigned i = clients; i-- > 0;)
		if (fds[i].revents && !serve_client(server, server->clients[i]))
			drop_client(server, i);
	if (listener->revents) {
		int fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd >= 0)
			server_adopt(server, fd);
		else if (errno == EINVAL || errno == ENOTSOCK) /* it never was a listener */
			server->listen_fd = -1;
		else if (errno == EMFILE && server->client_count)
			drop_client(server, 0);
	}
}

bool server_is_open(const struct server *server)
{
	return server->listen_fd >= 0 || server->client_count;
}
