#include "api/desktop/viewer.h"

#include "api/http/answer.h"
#include "api/http/websocket.h"
#include "api/net/tunnel.h"
#include "api/sandbox/agent_call.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define VNC_PORT 5900
#define VIEWERS_MAX 16 /* of one sandbox */

struct viewer {
	LIST_ENTRY(viewer) link;
	char sandbox_id[MACHINE_ID_SIZE];
	struct exchange_tag tag;
	/* These two until the guest has answered, and then the WebSocket. */
	struct exchange *exchange;
	struct bufferevent *tunnel;
	struct websocket *websocket;
};

static void end(void *context)
{
	struct viewer *viewer = context;

	LIST_REMOVE(viewer, link);
	if (viewer->websocket)
		websocket_free(viewer->websocket);
	else
		bufferevent_free(viewer->tunnel);
	free(viewer);
}

static void fail(struct viewer *viewer, const char *why)
{
	answer_error(viewer->exchange, 502, "the sandbox's desktop cannot be reached: %s", why);
	end(viewer);
}

static void on_answer(struct bufferevent *tunnel, void *context)
{
	struct viewer *viewer = context;
	struct error err;
	int answer = tunnel_take_answer(tunnel, &err);

	if (answer < 0)
		fail(viewer, err.text);
	else if (answer)
		viewer->websocket =
			websocket_accept(viewer->exchange, VIEWER_PROTOCOL, tunnel, end, viewer);
}

static void on_tunnel_event(struct bufferevent *tunnel, short what, void *context)
{
	fail(context, "its agent did not answer");
}

static void on_abandoned(struct exchange *exchange)
{
	end(exchange->context);
}

static unsigned count_viewers(struct daemon *daemon, const char *sandbox_id)
{
	struct viewer *viewer;
	unsigned count = 0;

	LIST_FOREACH(viewer, &daemon->viewers, link)
		count += text_equal(viewer->sandbox_id, sandbox_id);
	return count;
}

void viewer_start(struct daemon *daemon, struct exchange *exchange, const char *sandbox_id)
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };
	struct error err;

	if (count_viewers(daemon, sandbox_id) >= VIEWERS_MAX) {
		answer_error(exchange, 409, "a desktop has at most %d viewers; close one",
			     VIEWERS_MAX);
		return;
	}

	struct bufferevent *tunnel = tunnel_open(daemon->base, sandbox_id, VNC_PORT, &err);

	if (!tunnel) {
		answer_error(exchange, 502, "%s", err.text);
		return;
	}

	struct viewer *viewer = xcalloc(1, sizeof(*viewer));

	*viewer = (struct viewer){ .tag = exchange->tag, .exchange = exchange, .tunnel = tunnel };
	memcpy(viewer->sandbox_id, sandbox_id, MACHINE_ID_SIZE);
	LIST_INSERT_HEAD(&daemon->viewers, viewer, link);
	exchange->ops = &ops;
	exchange->context = viewer;
	bufferevent_setcb(tunnel, on_answer, NULL, on_tunnel_event, viewer);
	bufferevent_set_timeouts(tunnel, &(struct timeval){ .tv_sec = AGENT_TIMEOUT_MS / 1000 },
				 NULL);
}

void viewers_cut(struct daemon *daemon,
		 bool (*is_doomed)(struct daemon *daemon, const struct exchange_tag *tag))
{
	for (struct viewer *next, *viewer = LIST_FIRST(&daemon->viewers); viewer; viewer = next) {
		next = LIST_NEXT(viewer, link);
		/* One that has no WebSocket yet is cut with its exchange. */
		if (viewer->websocket && is_doomed(daemon, &viewer->tag))
			end(viewer);
	}
}
