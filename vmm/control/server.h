/* The control socket's HTTP server. One request is handled at a time; no client can stall it. */
#pragma once

#include <poll.h>

#include "lib/proto/control.h"

#define SERVER_CLIENTS_MAX 32
#define SERVER_EXTRA_FDS_MAX 4

struct control_request {
	const char *method;
	const char *path;
	json_t *body; /* NULL if it was empty */
	struct descriptors *fds;
};

typedef void server_handler(void *context, struct control_request *request,
			    struct control_reply *reply);

struct server {
	int listen_fd; /* non-blocking, or -1 */
	server_handler *handle;
	void *context;
	struct client *clients[SERVER_CLIENTS_MAX];
	unsigned client_count;
	json_t *last_event; /* the first that a new listener gets */
};

void server_init(struct server *server, int listen_fd, server_handler *handle, void *context);
void server_adopt(struct server *server, int client_fd);
/* Waits once, for its own sockets and the extra ones, and serves what is ready. */
void server_turn(struct server *server, struct pollfd *extra, unsigned extra_count);
/* As if a client had sent it. */
void server_handle(struct server *server, struct control_request *request,
		   struct control_reply *reply);
/* To the clients that have sent GET /events. Takes event over. */
void server_announce(struct server *server, json_t *event);
/* False once nobody could reach it any more. */
bool server_is_open(const struct server *server);

void reply_with_fault(struct control_reply *reply, const struct error *cause);
/* Takes body over. */
void reply_with_json(struct control_reply *reply, json_t *body);
