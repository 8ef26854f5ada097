#include "api/http/splice.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>

#include "api/base/bulk_read.h"
#include "api/http/tls_socket.h"
#include "lib/base/alloc.h"

#define OUTPUT_HIGH (128 * KIB)
/* For one side to take any of what waits for it, or to say more once the other has ended. */
#define PATIENCE_SECONDS 300

struct side {
	struct splice *splice;
	struct side *other;
	struct bufferevent *socket;
	bool has_ended; /* it sends no more */
	bool is_shut;	/* it gets no more */
};

struct splice {
	struct side sides[2];
	void (*on_end)(void *context);
	void *context;
};

static const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };

static size_t unsent(const struct side *side)
{
	return evbuffer_get_length(bufferevent_get_output(side->socket));
}

static void on_readable(struct bufferevent *socket, void *context)
{
	struct side *from = context, *to = from->other;

	bulk_read(socket);
	if (to->is_shut)
		evbuffer_drain(bufferevent_get_input(socket), SIZE_MAX);
	else
		bufferevent_write_buffer(to->socket, bufferevent_get_input(socket));
	if (!to->is_shut && unsent(to) >= OUTPUT_HIGH)
		bufferevent_disable(socket, EV_READ);
}

static void on_drained(struct bufferevent *socket, void *context)
{
	struct side *side = context;

	if (!side->is_shut && !unsent(side) && side->other->has_ended) {
		socket_end_output(socket);
		side->is_shut = true;
	} else if (!side->is_shut && !side->other->has_ended) {
		bufferevent_enable(side->other->socket, EV_READ);
	}
	if (side->is_shut && side->other->is_shut)
		side->splice->on_end(side->splice->context);
}

static void on_event(struct bufferevent *socket, short what, void *context)
{
	struct side *side = context;

	if (what & BEV_EVENT_CONNECTED)
		return;
	if (what & BEV_EVENT_TIMEOUT) {
		side->splice->on_end(side->splice->context);
		return;
	}
	/* After a failed write, what that side has sent is still read. TLS is over at any failure.
	 */
	if (what & BEV_EVENT_WRITING && !socket_is_tls(socket)) {
		side->is_shut = true;
		on_drained(socket, side);
		return;
	}
	on_readable(socket, side);
	side->has_ended = true;
	side->is_shut |= what & (BEV_EVENT_ERROR | BEV_EVENT_WRITING);
	if (!side->is_shut)
		bufferevent_enable(socket, EV_WRITE); /* which the end of TLS input has stopped */
	bufferevent_set_timeouts(side->other->socket, &patience, &patience);
	on_drained(side->other->socket, side->other);
}

struct splice *splice_new(struct bufferevent *a, struct bufferevent *b,
			  void (*on_end)(void *context), void *context)
{
	struct splice *splice = xcalloc(1, sizeof(*splice));
	struct side *sides = splice->sides;

	*splice = (struct splice){ { { splice, .other = &sides[1], .socket = a },
				     { splice, .other = &sides[0], .socket = b } },
				   on_end,
				   context };
	for (struct side *side = sides; side < sides + 2; side++) {
		socket_allow_half_close(side->socket);
		bufferevent_setcb(side->socket, on_readable, on_drained, on_event, side);
		bufferevent_set_timeouts(side->socket, NULL, &patience);
		bufferevent_set_max_single_write(side->socket, OUTPUT_HIGH);
		bufferevent_enable(side->socket, EV_READ);
		on_readable(side->socket, side);
	}
	return splice;
}

bool splice_has_shut_first(const struct splice *splice)
{
	return splice->sides[0].is_shut;
}

void splice_free(struct splice *splice)
{
	bufferevent_free(splice->sides[0].socket);
	bufferevent_free(splice->sides[1].socket);
	free(splice);
}
