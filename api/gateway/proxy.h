/* The HTTPS server for hosted ports. It logs no request, so no token can reach the log. */
#pragma once

#include "api/core/core.h"
#include "api/gateway/peers/hand_over.h"
#include "api/gateway/sites.h"
#include "api/http/server.h"

/* The same words for a sandbox that is not there, so that they tell a stranger nothing. */
#define PROXY_NEEDS_E2B_TOKEN \
	"this needs the header E2B-Traffic-Access-Token, with the token of a sandbox that exists"

/* For a name under the domain that no hosted port has. False if it does not know that either. */
typedef bool proxy_fallback(struct core *core, struct exchange *exchange, const char *label);

void proxy_start(struct core *core, int listen_fd, proxy_fallback *fallback);
/* Lets the request in, or refuses it. */
void proxy_serve_site(struct site *site, struct exchange *exchange);
/* context is the core. */
http_handler proxy_on_request;
/* For a client that another node has passed on, and for passing one on. */
void proxy_take_over(struct bufferevent *socket, const struct handed_over *client);
struct handing proxy_handing(struct core *core);
