/* A connection to a guest's agent on the event loop, for requests that stream. */
#pragma once

#include <event2/bufferevent.h>

#include "lib/proto/wire.h"

struct agent_link;

/* Each may close the link. */
struct agent_link_ops {
	void (*on_frame)(void *context, const struct wire_frame *frame);
	/* The connection ended, timed out or carried nonsense. It must close the link. */
	void (*on_broken)(void *context, const struct error *why);
	void (*on_drained)(void *context); /* may be NULL */
};

/* Takes open_fd over, a connection that is past its greeting. With -1 it makes a new one. */
struct agent_link *agent_link_open(struct event_base *base, const char *id, int open_fd,
				   const struct agent_link_ops *ops, void *context,
				   struct error *err);
void agent_link_close(struct agent_link *link);

/* Empties frames. */
void agent_link_send(struct agent_link *link, struct buffer *frames);
bool agent_link_is_congested(const struct agent_link *link);
/* While it is held, nothing more is read from the agent. */
void agent_link_hold(struct agent_link *link, bool hold);
/* Breaks the link after this long, counting only time in which it is not held. 0: never. */
void agent_link_set_timeout(struct agent_link *link, uint64_t timeout_ms);
