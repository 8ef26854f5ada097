#include <event2/buffer.h>

#include "api/base/bulk_read.h"
#include "api/base/loop.h"
#include "api/node/guest/agent_call.h"

#define OUTPUT_HIGH (256 * KIB)

struct agent_link {
	struct bufferevent *socket;
	struct event *timer;
	const struct agent_link_ops *ops; /* NULL once it is closed */
	void *context;
	struct buffer received;
	bool greeted, dispatching, held;
	bool has_timeout;
	uint64_t timeout_left_ms, timer_due_ns;
};

static void destroy(struct agent_link *link)
{
	bufferevent_free(link->socket);
	event_free(link->timer);
	buffer_free(&link->received);
	free(link);
}

void agent_link_close(struct agent_link *link)
{
	if (!link)
		return;
	link->ops = NULL;
	if (!link->dispatching)
		destroy(link);
}

static void on_readable(struct bufferevent *socket, void *context)
{
	struct agent_link *link = context;
	struct wire_frame frame;
	struct error err;

	bulk_read(socket);

	size_t len = evbuffer_get_length(bufferevent_get_input(socket));

	buffer_commit(&link->received,
		      bufferevent_read(socket, buffer_reserve(&link->received, len), len));
	link->dispatching = true;
	for (ssize_t used = 1; link->ops && used > 0;) {
		used = agent_parse(&link->received, &link->greeted, &frame, &err);
		if (used < 0)
			link->ops->on_broken(link->context, &err);
		if (used <= 0)
			break;
		if (frame.type)
			link->ops->on_frame(link->context, &frame);
		buffer_consume(&link->received, used);
	}
	link->dispatching = false;
	if (!link->ops)
		destroy(link);
}

static void on_drained(struct bufferevent *socket, void *context)
{
	struct agent_link *link = context;

	if (link->ops->on_drained)
		link->ops->on_drained(link->context);
}

static void report_broken(struct agent_link *link, const char *why)
{
	struct error err;

	error_set(&err, 0, "%s", why);
	link->ops->on_broken(link->context, &err);
}

/* An agent that refuses a request hangs up, so after a failed write its reason is still read. */
static void on_closed(struct bufferevent *socket, short what, void *context)
{
	if (what & BEV_EVENT_READING)
		report_broken(context, "the sandbox stopped, or its agent hung up");
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
	report_broken(context, "the sandbox's agent did not answer in time");
}

struct agent_link *agent_link_open(const char *id, int open_fd, const struct agent_link_ops *ops,
				   void *context, struct error *err)
{
	autobuffer struct buffer greeting = { 0 };
	int fd = open_fd >= 0 ? open_fd : agent_connect(id, WIRE_AGENT_PORT, &greeting, err);

	if (fd < 0)
		return NULL;

	struct agent_link *link = xcalloc(1, sizeof(*link));

	link->ops = ops;
	link->context = context;
	link->greeted = open_fd >= 0;
	link->socket = bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE);
	link->timer = timer_new(on_timeout, link);
	bufferevent_setcb(link->socket, on_readable, on_drained, on_closed, link);
	bufferevent_set_max_single_write(link->socket, OUTPUT_HIGH);
	bufferevent_enable(link->socket, EV_READ);
	agent_link_send(link, &greeting);
	agent_link_set_timeout(link, AGENT_TIMEOUT_MS);
	return link;
}

void agent_link_send(struct agent_link *link, struct buffer *frames)
{
	bufferevent_write(link->socket, frames->data, frames->len);
	buffer_free(frames);
}

bool agent_link_is_congested(const struct agent_link *link)
{
	return evbuffer_get_length(bufferevent_get_output(link->socket)) >= OUTPUT_HIGH;
}

static void run_timer(struct agent_link *link)
{
	uint64_t ms = link->timeout_left_ms;

	evtimer_del(link->timer);
	link->timer_due_ns = clock_deadline(ms);
	if (link->has_timeout && !link->held)
		event_add(link->timer, &(struct timeval){ ms / 1000, ms % 1000 * 1000 });
}

void agent_link_set_timeout(struct agent_link *link, uint64_t timeout_ms)
{
	link->has_timeout = timeout_ms;
	link->timeout_left_ms = timeout_ms;
	run_timer(link);
}

void agent_link_hold(struct agent_link *link, bool hold)
{
	if (link->held == hold)
		return;
	link->held = hold;
	if (hold)
		link->timeout_left_ms = clock_ms_until(link->timer_due_ns);
	(hold ? bufferevent_disable : bufferevent_enable)(link->socket, EV_READ);
	run_timer(link);
}
