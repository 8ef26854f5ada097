#include "api/gateway/upstream.h"

#include "api/node/node.h"

/* Of the 1,024 connections that a monitor carries, the rest are for commands and SSH. */
#define TUNNELS_MAX 800
#define IDLE_SECONDS 30
/* No server closes a connection sooner than this, so a request cannot cross with its close. */
#define FRESH_NS NS_PER_S

void upstream_expect_answer(struct upstream *upstream)
{
	http_parser_free(&upstream->answer);
	http_parser_init(&upstream->answer, HTTP_RESPONSE, SIZE_MAX);
	upstream->answer.is_lenient = true;
}

static bool make_room(struct site *site)
{
	struct upstream *idle = NULL;
	unsigned count = 0;

	for (struct site *own = NULL; (own = sites_next_of(site->row.sandbox_id, own));) {
		count += own->tunnel_count;
		idle = LIST_FIRST(&own->idle) ?: idle;
	}
	if (count >= TUNNELS_MAX && idle)
		upstream_close(idle);
	return count < TUNNELS_MAX || idle;
}

static struct upstream *open_new(struct site *site, struct error *err)
{
	if (!make_room(site)) {
		*err = (struct error){ EAGAIN, "800 connections to this sandbox are open already" };
		return NULL;
	}

	struct bufferevent *socket = tunnel_open(site->row.sandbox_id, site->row.port, err);

	if (!socket)
		return NULL;

	struct upstream *upstream = xcalloc(1, sizeof(*upstream));

	upstream->site = site;
	upstream->socket = socket;
	site->tunnel_count++;
	return upstream;
}

struct upstream *upstream_get(struct site *site, bool may_be_stale, struct error *err)
{
	struct upstream *upstream = LIST_FIRST(&site->idle);

	if (upstream && (may_be_stale || clock_now_ns() - upstream->idle_since_ns < FRESH_NS)) {
		LIST_REMOVE(upstream, link);
		upstream->is_idle = false;
		bufferevent_set_timeouts(upstream->socket, NULL, NULL);
	} else if (!(upstream = open_new(site, err))) {
		return NULL;
	}
	upstream_expect_answer(upstream);
	return upstream;
}

static void on_idle_bytes(struct bufferevent *socket, void *upstream)
{
	upstream_close(upstream);
}

static void on_idle_event(struct bufferevent *socket, short what, void *upstream)
{
	upstream_close(upstream);
}

void upstream_keep(struct upstream *upstream)
{
	http_parser_free(&upstream->answer);
	upstream->is_idle = upstream->was_idle = true;
	upstream->idle_since_ns = clock_now_ns();
	LIST_INSERT_HEAD(&upstream->site->idle, upstream, link);
	bufferevent_setcb(upstream->socket, on_idle_bytes, NULL, on_idle_event, upstream);
	bufferevent_set_timeouts(upstream->socket, &(struct timeval){ .tv_sec = IDLE_SECONDS },
				 NULL);
	bufferevent_enable(upstream->socket, EV_READ);
}

void upstream_close(struct upstream *upstream)
{
	if (upstream->is_idle)
		LIST_REMOVE(upstream, link);
	if (upstream->socket)
		bufferevent_free(upstream->socket);
	http_parser_free(&upstream->answer);
	upstream->site->tunnel_count--;
	free(upstream);
}
