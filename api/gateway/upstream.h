/*
 * A connection to a hosted port, through a tunnel. It is kept for the next request to that port,
 * and ends with the sandbox's monitor, so it can never lead to another sandbox.
 */
#pragma once

#include <event2/bufferevent.h>

#include "api/gateway/sites.h"
#include "lib/proto/http.h"

struct upstream {
	LIST_ENTRY(upstream) link; /* while it is idle */
	struct site *site;
	struct bufferevent *socket;
	struct http_parser answer;
	bool is_greeted; /* the agent has answered */
	bool is_idle, was_idle;
	uint64_t idle_since_ns;
};

/* An idle one or a new one; EAGAIN if the sandbox has too many. The caller sets its callbacks. */
struct upstream *upstream_get(struct site *site, bool may_be_stale, struct error *err);
void upstream_keep(struct upstream *upstream);
/* Its socket may have been taken. */
void upstream_close(struct upstream *upstream);
void upstream_expect_answer(struct upstream *upstream);
