/* The queues, the table of connections and the transport reset; vsock_stream.c has the rest. */
#include "devices/virtio/vsock.h"

#include <linux/virtio_ids.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "devices/virtio/vsock_stream.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/unixsock.h"

#define BUCKETS 128
/* A quarter of Linux's window, so that the guest reads one part while we fill the next. */
#define GIVING_BUDGET 16
#define FIRST_HOST_PORT (1u << 30)
#define STREAM_EVENTS (EPOLLIN | EPOLLRDHUP | EPOLLET)

/* After a restore the guest must drop its connections before it hears of new ones. */
enum transport_reset {
	RESET_NONE,
	RESET_OWED,
	RESET_SENT
};

struct vsock {
	struct virtio_device device;
	struct vsock_config config;
	int epoll_fd;
	struct loop_watch sockets_ready;
	bool may_accept, may_hear_dialer;

	LIST_HEAD(, vsock_stream) buckets[BUCKETS]; /* by host port */
	TAILQ_HEAD(, vsock_stream) turns;	    /* those with a packet for the guest */
	struct vsock_gate gates[2];
	unsigned stream_count;
	size_t buffered;
	uint32_t next_host_port;

	/* Owed for connections that we do not have. */
	struct vsock_dial resets[VSOCK_RESETS_MAX];
	unsigned reset_count;

	uint8_t transport_reset;
	uint16_t events_avail_at_reset;
};

static struct vsock *vsock_of(struct virtio_device *device)
{
	return container_of(device, struct vsock, device);
}

static int poll_fd(struct vsock *vsock, int op, int fd, uint32_t events, void *tag)
{
	return epoll_ctl(vsock->epoll_fd, op, fd,
			 &(struct epoll_event){ .events = events, .data.ptr = tag });
}

static struct vsock_stream *find_stream(struct vsock *vsock, struct vsock_dial ports)
{
	struct vsock_stream *stream;

	LIST_FOREACH(stream, &vsock->buckets[ports.host_port % BUCKETS], bucket_link)
		if (stream->host_port == ports.host_port &&
		    stream->guest_port == ports.guest_port && stream->phase != VSOCK_GREETING &&
		    stream->phase != VSOCK_DRAINING)
			return stream;
	return NULL;
}

static struct vsock_stream *add_stream(struct vsock *vsock, enum vsock_phase phase,
				       struct vsock_dial ports)
{
	struct vsock_stream *stream = xcalloc(1, sizeof(*stream));

	stream->phase = phase;
	stream->fd = -1;
	stream->host_port = ports.host_port;
	stream->guest_port = ports.guest_port;
	LIST_INSERT_HEAD(&vsock->buckets[ports.host_port % BUCKETS], stream, bucket_link);
	vsock->stream_count++;
	vsock->device.counters[VSOCK_OPENED]++;
	return stream;
}

static bool attach_socket(struct vsock *vsock, struct vsock_stream *stream, int fd)
{
	stream->fd = fd;
	return poll_fd(vsock, EPOLL_CTL_ADD, fd, STREAM_EVENTS, stream) == 0;
}

static void release_socket(struct vsock *vsock, struct vsock_stream *stream)
{
	/* Closing is not enough while the dialer still has the socket open. */
	if (stream->fd >= 0)
		poll_fd(vsock, EPOLL_CTL_DEL, stream->fd, 0, NULL);
	close_fd(&stream->fd);
	buffer_free(&stream->backlog);
}

static void settle_at_gates(struct vsock *vsock, struct vsock_stream *stream)
{
	if (vsock->config.limited_port && stream->guest_port == vsock->config.limited_port)
		stream->gates = vsock->gates;
	for (unsigned i = 0; i < ARRAY_SIZE(vsock->gates); i++) {
		bool waits = stream->held_back[i] && stream->fd >= 0;

		if (waits && !stream->is_waiting[i]) {
			TAILQ_INSERT_TAIL(&vsock->gates[i].waiting, stream, waiting_link[i]);
			virtio_schedule(&vsock->device);
		} else if (!waits && stream->is_waiting[i]) {
			TAILQ_REMOVE(&vsock->gates[i].waiting, stream, waiting_link[i]);
		}
		stream->is_waiting[i] = waits;
	}
}

/* Follows anything that may have changed a stream, and may free it. */
static void settle(struct vsock *vsock, struct vsock_stream *stream)
{
	if (vsock->buffered - stream->counted_backlog + stream->backlog.len > VSOCK_BUFFERED_MAX)
		stream->phase = VSOCK_BROKEN;
	if (stream->phase == VSOCK_BROKEN || stream->phase == VSOCK_FINISHED)
		release_socket(vsock, stream);
	vsock->buffered += stream->backlog.len - stream->counted_backlog;
	stream->counted_backlog = stream->backlog.len;
	settle_at_gates(vsock, stream);

	bool wants_output = stream->backlog.len && !stream->held_back[VSOCK_TX];
	bool wants_turn = vsock_stream_has_packet(stream);

	if (stream->fd >= 0 && wants_output != stream->polls_output)
		poll_fd(vsock, EPOLL_CTL_MOD, stream->fd,
			STREAM_EVENTS | (wants_output ? EPOLLOUT : 0), stream);
	stream->polls_output = wants_output;
	if (wants_turn && !stream->has_turn)
		TAILQ_INSERT_TAIL(&vsock->turns, stream, turn_link);
	else if (!wants_turn && stream->has_turn)
		TAILQ_REMOVE(&vsock->turns, stream, turn_link);
	stream->has_turn = wants_turn;

	if (stream->phase == VSOCK_FINISHED) {
		LIST_REMOVE(stream, bucket_link);
		vsock->stream_count--;
		vsock->device.counters[VSOCK_CLOSED]++;
		free(stream);
	}
}

/* The stream goes to the back of the line if it has more. */
static bool let_one_on(struct vsock *vsock, enum vsock_queue direction)
{
	struct vsock_gate *gate = &vsock->gates[direction];
	struct vsock_stream *stream = TAILQ_FIRST(&gate->waiting);

	if (!stream || !vsock_gate_allowance(gate))
		return false;
	TAILQ_REMOVE(&gate->waiting, stream, waiting_link[direction]);
	stream->is_waiting[direction] = false;
	vsock_stream_let_on(stream, direction);
	settle(vsock, stream);
	return true;
}

static bool open_gates(struct vsock *vsock)
{
	bool to_guest = let_one_on(vsock, VSOCK_RX), to_host = let_one_on(vsock, VSOCK_TX);

	return to_guest || to_host;
}

/* At the limit, clients wait in the listener's backlog. */
static bool accept_client(struct vsock *vsock)
{
	if (!vsock->may_accept || vsock->stream_count == VSOCK_CONNECTIONS_MAX)
		return false;

	int fd = accept4(vsock->config.listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0) {
		vsock->may_accept = errno != EAGAIN;
		return false;
	}

	uint32_t port = FIRST_HOST_PORT + vsock->next_host_port++ % FIRST_HOST_PORT;
	struct vsock_stream *stream =
		add_stream(vsock, VSOCK_GREETING, (struct vsock_dial){ .host_port = port });

	if (attach_socket(vsock, stream, fd))
		vsock_stream_on_events(stream, EPOLLIN);
	else
		stream->phase = VSOCK_FINISHED;
	settle(vsock, stream);
	return true;
}

static bool hear_dialer(struct vsock *vsock)
{
	struct fd_list received = { 0 };
	struct vsock_dial ports = { 0 };

	if (!vsock->may_hear_dialer)
		return false;

	ssize_t len = unix_receive(vsock->config.dial_fd, &ports, sizeof(ports), &received);
	/* With no descriptor left, the answer arrives without its socket. */
	bool answered = len == sizeof(ports) || (len < 0 && errno == EMFILE);
	struct vsock_stream *stream = answered ? find_stream(vsock, ports) : NULL;

	vsock->may_hear_dialer = answered || len > 0;
	if (stream && stream->phase == VSOCK_DIALING) {
		bool connected =
			received.count && attach_socket(vsock, stream, take_fd(&received.fds[0]));

		stream->phase = connected ? VSOCK_OPEN : VSOCK_BROKEN;
		stream->owed_op = VIRTIO_VSOCK_OP_RESPONSE;
		settle(vsock, stream);
	}
	fd_list_close(&received);
	return true;
}

static void collect_socket_events(struct vsock *vsock)
{
	struct epoll_event events[VIRTIO_BUDGET];

	if (vsock->sockets_ready.armed)
		return;

	int count = epoll_wait(vsock->epoll_fd, events, ARRAY_SIZE(events), 0);

	for (int i = 0; i < count; i++) {
		void *tag = events[i].data.ptr;

		if (tag == &vsock->may_accept || tag == &vsock->may_hear_dialer) {
			*(bool *)tag = true;
		} else {
			vsock_stream_on_events(tag, events[i].events);
			settle(vsock, tag);
		}
	}
	loop_watch_arm(&vsock->sockets_ready);
}

static bool dial(struct vsock *vsock, const struct virtio_vsock_hdr *header,
		 struct vsock_dial ports)
{
	if (vsock->stream_count == VSOCK_CONNECTIONS_MAX || vsock->config.dial_fd < 0 ||
	    unix_send(vsock->config.dial_fd, &ports, sizeof(ports), NULL) < 0)
		return false;
	add_stream(vsock, VSOCK_DIALING, ports)->guest_window = header->buf_alloc;
	return true;
}

static void on_packet(struct vsock *vsock, const struct virtio_vsock_hdr *header,
		      struct iov_list *payload)
{
	struct vsock_dial ports = { header->dst_port, header->src_port };
	bool is_stream = header->type == VIRTIO_VSOCK_TYPE_STREAM;
	struct vsock_stream *stream = is_stream ? find_stream(vsock, ports) : NULL;

	if (stream) {
		vsock_stream_on_packet(stream, header, payload);
		settle(vsock, stream);
	} else if (is_stream && header->op == VIRTIO_VSOCK_OP_REQUEST &&
		   dial(vsock, header, ports)) {
		return;
	} else if (header->op != VIRTIO_VSOCK_OP_RST) {
		vsock->resets[vsock->reset_count++] = ports;
	}
}

/* Goes on with the receive queue full, until the resets that we owe fill their list. */
static bool take_packet(struct vsock *vsock)
{
	struct virtio_device *device = &vsock->device;
	struct iov_list *payload = &device->chain.readable;
	struct virtio_vsock_hdr header;

	if (vsock->reset_count == VSOCK_RESETS_MAX ||
	    !virtq_pop(&device->queues[VSOCK_TX], &device->chain))
		return false;
	if (iov_read(payload, &header, sizeof(header)) && header.len <= payload->len &&
	    header.src_cid == vsock->config.guest_cid && header.dst_cid == VSOCK_HOST_CID) {
		iov_truncate(payload, header.len);
		device->counters[VSOCK_TX_PACKETS]++;
		device->counters[VSOCK_TX_BYTES] += header.len;
		on_packet(vsock, &header, payload);
	} else {
		device->counters[VSOCK_TX_DROPPED]++;
	}
	virtq_push(&device->queues[VSOCK_TX], device->chain.head, 0);
	return true;
}

static bool next_packet(struct vsock *vsock, struct virtio_vsock_hdr *header, struct iov_list *room)
{
	if (vsock->reset_count) {
		vsock->reset_count--;
		header->src_port = vsock->resets[vsock->reset_count].host_port;
		header->dst_port = vsock->resets[vsock->reset_count].guest_port;
		header->op = VIRTIO_VSOCK_OP_RST;
		return true;
	}

	struct vsock_stream *stream = TAILQ_FIRST(&vsock->turns);
	bool made = vsock_stream_next_packet(stream, header, room);

	header->src_port = stream->host_port;
	header->dst_port = stream->guest_port;
	/* To the back of the line, if it has more. */
	TAILQ_REMOVE(&vsock->turns, stream, turn_link);
	stream->has_turn = false;
	settle(vsock, stream);
	return made;
}

static bool give_packet(struct vsock *vsock)
{
	struct virtio_device *device = &vsock->device;
	struct virtq *queue = &device->queues[VSOCK_RX];
	struct iov_list *room = &device->chain.writable;
	struct virtio_vsock_hdr header = {
		.src_cid = VSOCK_HOST_CID,
		.dst_cid = vsock->config.guest_cid,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
	};

	if ((!vsock->reset_count && TAILQ_EMPTY(&vsock->turns)) ||
	    !virtq_pop(queue, &device->chain))
		return false;
	if (device->chain.readable.len || room->len <= sizeof(header))
		return virtq_fail(queue, "receive buffer is read-only or too small");

	/* The header is written last, into as many buffers as it has bytes at the most. */
	struct iovec header_iov[sizeof(header)];
	struct iov_list header_room = { header_iov, MIN(room->count, sizeof(header)), 0 };

	memcpy(header_iov, room->iov, header_room.count * sizeof(*header_iov));
	iov_skip(room, sizeof(header));
	if (!next_packet(vsock, &header, room)) {
		virtq_unpop(queue, 1);
		return true;
	}
	iov_write_at(&header_room, 0, &header, sizeof(header));
	virtq_push(queue, device->chain.head, sizeof(header) + header.len);
	device->counters[VSOCK_RX_PACKETS]++;
	device->counters[VSOCK_RX_BYTES] += header.len;
	device->counters[VSOCK_RESETS] += header.op == VIRTIO_VSOCK_OP_RST;
	return true;
}

/* The driver posts a new event buffer once it has acted on the event, which is our signal. */
static void advance_transport_reset(struct vsock *vsock)
{
	struct virtq *queue = &vsock->device.queues[VSOCK_EVENTS];
	struct virtq_chain *chain = &vsock->device.chain;
	struct virtio_vsock_event event = { .id = VIRTIO_VSOCK_EVENT_TRANSPORT_RESET };

	if (!queue->ram)
		vsock->transport_reset = RESET_NONE;
	if (vsock->transport_reset == RESET_OWED && virtq_pop(queue, chain)) {
		bool fits = iov_write(&chain->writable, &event, sizeof(event));

		vsock->events_avail_at_reset = virtq_watch_avail(queue);
		vsock->transport_reset = RESET_SENT;
		virtq_push(queue, chain->head, fits ? sizeof(event) : 0);
	} else if (vsock->transport_reset == RESET_SENT &&
		   virtq_watch_avail(queue) != vsock->events_avail_at_reset) {
		vsock->transport_reset = RESET_NONE;
	}
}

static void repeat(struct vsock *vsock, bool (*step)(struct vsock *), unsigned budget)
{
	for (unsigned done = 0; done < budget; done++)
		if (!step(vsock))
			return;
	virtio_schedule(&vsock->device);
}

static void service(struct virtio_device *device)
{
	struct vsock *vsock = vsock_of(device);

	advance_transport_reset(vsock);
	if (vsock->transport_reset != RESET_NONE)
		return;
	collect_socket_events(vsock);
	repeat(vsock, hear_dialer, VIRTIO_BUDGET);
	repeat(vsock, open_gates, VIRTIO_BUDGET);
	repeat(vsock, take_packet, VIRTIO_BUDGET);
	repeat(vsock, accept_client, VIRTIO_BUDGET);

	bool resets_were_full = vsock->reset_count == VSOCK_RESETS_MAX;
	unsigned streams_before = vsock->stream_count;

	repeat(vsock, give_packet, GIVING_BUDGET);
	/* Giving packets may have made the room that an earlier step was waiting for. */
	if ((resets_were_full && vsock->reset_count < VSOCK_RESETS_MAX) ||
	    (vsock->may_accept && vsock->stream_count < streams_before))
		virtio_schedule(device);
}

static void reset(struct virtio_device *device)
{
	struct vsock *vsock = vsock_of(device);
	struct vsock_stream *next;

	for (unsigned i = 0; i < BUCKETS; i++) {
		for (struct vsock_stream *stream = LIST_FIRST(&vsock->buckets[i]); stream;
		     stream = next) {
			next = LIST_NEXT(stream, bucket_link);
			stream->phase = VSOCK_FINISHED;
			settle(vsock, stream);
		}
	}
	vsock->reset_count = 0;
	vsock->transport_reset = RESET_NONE;
}

/* Connections are not saved. Only the copy that is restored loses them, and is told so. */
static void transfer(struct virtio_device *device, struct state *state)
{
	struct vsock *vsock = vsock_of(device);
	uint8_t transport_reset = vsock->transport_reset;

	if (vsock->stream_count || vsock->reset_count)
		transport_reset = RESET_OWED;
	state_value(state, transport_reset);
	state_value(state, vsock->events_avail_at_reset);
	state_value(state, vsock->next_host_port);
	if (state->loading && state_check(state, transport_reset <= RESET_SENT, "vsock state"))
		vsock->transport_reset = transport_reset;
}

static void destroy(struct virtio_device *device)
{
	reset(device);
	close_fd(&vsock_of(device)->epoll_fd);
	free(vsock_of(device));
}

const struct virtio_type vsock_type = {
	.name = "vsock",
	.id = VIRTIO_ID_VSOCK,
	.request_queues = BIT(VSOCK_TX),
	.counter_names = (const char *const[]){ "rx_packets", "rx_bytes", "tx_packets", "tx_bytes",
						"tx_dropped", "opened", "closed", "resets", NULL },
	.service = service,
	.transfer = transfer,
	.destroy = destroy,
	.reset = reset,
};

static int watch_sockets(struct vsock *vsock, struct error *err)
{
	const struct vsock_config *config = &vsock->config;
	struct loop *loop = &vsock->device.board->loop;

	vsock->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (vsock->epoll_fd < 0 ||
	    poll_fd(vsock, EPOLL_CTL_ADD, config->listen_fd, EPOLLIN | EPOLLET,
		    &vsock->may_accept) < 0 ||
	    (config->dial_fd >= 0 && poll_fd(vsock, EPOLL_CTL_ADD, config->dial_fd,
					     EPOLLIN | EPOLLET, &vsock->may_hear_dialer) < 0))
		return error_set(err, errno, "poll the vsock socket");

	int slot = loop_add_file(loop, vsock->epoll_fd, err);

	if (slot < 0)
		return -1;
	loop_watch_init(&vsock->sockets_ready, loop, slot, POLLIN, &vsock->device.task);
	return 0;
}

struct virtio_device *vsock_create(struct board *board, const struct vsock_config *config,
				   struct error *err)
{
	struct vsock *vsock = xcalloc(1, sizeof(*vsock));
	struct virtio_vsock_config space = { .guest_cid = config->guest_cid };

	vsock->config = *config;
	vsock->epoll_fd = -1;
	TAILQ_INIT(&vsock->turns);
	for (unsigned i = 0; i < ARRAY_SIZE(vsock->gates); i++) {
		vsock->gates[i].share.limiter =
			i == VSOCK_RX ? config->rx_limiter : config->tx_limiter;
		vsock->gates[i].device = &vsock->device;
		TAILQ_INIT(&vsock->gates[i].waiting);
	}
	if (virtio_init(&vsock->device, &vsock_type, board, 3, err) < 0 ||
	    watch_sockets(vsock, err) < 0) {
		virtio_destroy(&vsock->device);
		return NULL;
	}
	vsock->device.config_size = sizeof(space);
	memcpy(vsock->device.config, &space, sizeof(space));
	return &vsock->device;
}

int vsock_replace_dialer(struct virtio_device *device, int fd, struct error *err)
{
	struct vsock *vsock = vsock_of(device);
	struct vsock_stream *stream;

	if (poll_fd(vsock, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLET, &vsock->may_hear_dialer) < 0)
		return error_set(err, errno, "poll the descriptor vsock-dialer");
	if (vsock->config.dial_fd >= 0)
		poll_fd(vsock, EPOLL_CTL_DEL, vsock->config.dial_fd, 0, NULL);
	vsock->config.dial_fd = fd;
	for (unsigned i = 0; i < BUCKETS; i++) {
		LIST_FOREACH(stream, &vsock->buckets[i], bucket_link) {
			if (stream->phase != VSOCK_DIALING)
				continue;
			stream->phase = VSOCK_BROKEN;
			settle(vsock, stream);
		}
	}
	virtio_schedule(device);
	return 0;
}
