#include "api/gateway/dns_relay.h"

#include <arpa/inet.h>
#include <event2/buffer.h>

#include "api/core/lifecycle/life.h"
#include "api/gateway/dns_lookup.h"
#include "api/http/acceptor.h"
#include "api/model/addresses.h"

#define QUERY_MAX 1024
#define DATAGRAMS_AT_ONCE 32
#define STREAMS_MAX 16 /* of one sandbox */
#define STREAM_SECONDS 10

struct datagram {
	int fd;
	struct sockaddr_in peer;
};

/* It has one query in progress at a time. */
struct stream {
	LIST_ENTRY(stream) link;
	struct core *core;
	char id[MACHINE_ID_SIZE];
	struct bufferevent *socket; /* NULL once it is closed */
	bool is_busy;
};

static LIST_HEAD(, stream) streams;

static struct sandbox *sandbox_at(struct core *core, const struct sockaddr_in *peer)
{
	struct cidr address = cidr_from_bytes(&peer->sin_addr, sizeof(peer->sin_addr));
	unsigned slot = address_to_slot(node_facts(core->node), &address);
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if (sandbox->machine.has_tap && sandbox->machine.slot == slot)
			break;
	return sandbox;
}

static void answer_datagram(void *context, const struct buffer *answer)
{
	autofree struct datagram *datagram = context;

	if (answer->len)
		sendto(datagram->fd, answer->data, answer->len, 0,
		       (struct sockaddr *)&datagram->peer, sizeof(datagram->peer));
}

static void on_datagrams(evutil_socket_t fd, short what, void *core)
{
	for (unsigned i = 0; i < DATAGRAMS_AT_ONCE; i++) {
		uint8_t query[QUERY_MAX];
		struct sockaddr_in peer = { 0 };
		ssize_t len = recvfrom(fd, query, sizeof(query), 0, (struct sockaddr *)&peer,
				       &(socklen_t){ sizeof(peer) });

		if (len < 0)
			return;

		struct sandbox *sandbox = sandbox_at(core, &peer);

		if (!sandbox)
			continue;

		struct datagram *datagram = xcalloc(1, sizeof(*datagram));

		*datagram = (struct datagram){ fd, peer };
		dns_lookup(sandbox, query, len, true, answer_datagram, datagram);
	}
}

static void close_stream(struct stream *stream)
{
	if (stream->socket)
		bufferevent_free(stream->socket);
	stream->socket = NULL;
	if (stream->is_busy)
		return;
	LIST_REMOVE(stream, link);
	free(stream);
}

static void answer_stream(void *context, const struct buffer *answer)
{
	struct stream *stream = context;

	stream->is_busy = false;
	if (!stream->socket || !answer->len) {
		close_stream(stream);
		return;
	}
	bufferevent_write(stream->socket, &(uint16_t){ htons(answer->len) }, sizeof(uint16_t));
	bufferevent_write(stream->socket, answer->data, answer->len);
}

/* Also called once an answer is out. Until then nothing is read, so a client cannot pile them up.
 */
static void take_next_query(struct bufferevent *socket, void *context)
{
	struct stream *stream = context;
	struct evbuffer *input = bufferevent_get_input(socket);
	struct sandbox *sandbox = life_find(stream->core, stream->id);
	uint8_t query[QUERY_MAX];
	uint16_t len = 0;

	if (stream->is_busy)
		return;
	evbuffer_copyout(input, &len, sizeof(len));
	len = ntohs(len);
	if (!sandbox || len > QUERY_MAX) {
		close_stream(stream);
	} else if (evbuffer_get_length(input) < sizeof(len) + len) {
		bufferevent_enable(socket, EV_READ);
	} else {
		evbuffer_drain(input, sizeof(len));
		evbuffer_remove(input, query, len);
		bufferevent_disable(socket, EV_READ);
		stream->is_busy = true;
		dns_lookup(sandbox, query, len, false, answer_stream, stream);
	}
}

static void on_stream_ended(struct bufferevent *socket, short what, void *stream)
{
	close_stream(stream);
}

static void on_stream(void *core, int fd, const struct sockaddr *peer)
{
	const struct timeval patience = { .tv_sec = STREAM_SECONDS };
	struct sandbox *sandbox = sandbox_at(core, (const struct sockaddr_in *)peer);
	struct stream *stream;
	unsigned count = 0;

	LIST_FOREACH(stream, &streams, link)
		count += sandbox && strcmp(stream->id, sandbox->row.id) == 0;
	if (!sandbox || count == STREAMS_MAX) {
		close(fd);
		return;
	}
	stream = xcalloc(1, sizeof(*stream));
	stream->core = core;
	memcpy(stream->id, sandbox->row.id, MACHINE_ID_SIZE);
	stream->socket = bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_setcb(stream->socket, take_next_query, take_next_query, on_stream_ended,
			  stream);
	bufferevent_set_timeouts(stream->socket, &patience, &patience);
	bufferevent_enable(stream->socket, EV_READ);
	LIST_INSERT_HEAD(&streams, stream, link);
}

void dns_relay_start(struct core *core, const struct fd_list *sockets)
{
	event_add(event_new(loop_base(), sockets->fds[0], EV_READ | EV_PERSIST, on_datagrams, core),
		  NULL);
	acceptor_new(sockets->fds[1], on_stream, core);
}
