#pragma once

#include "api/core/core.h"
#include "api/http/server.h"

/* The API's listeners, which lead each request to its front. Either descriptor may be -1. */
void api_server_start(struct core *core, int plain_fd, int tls_fd);
/* context is the core. */
http_handler api_server_on_request;
/* For a client that another node has passed on. */
void api_server_take_over(struct bufferevent *socket, const struct handed_over *client);
