#include "devices/virtio/vsock_stream.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "devices/virtio/vsock.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define PAYLOAD_MAX (64 * KIB)
#define SHUTDOWN_BOTH (VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND)

/* Takes nothing past the newline, so a client may send its data along with the line. */
static void read_greeting(struct vsock_stream *stream)
{
	char *end = stream->greeting + stream->greeting_len;
	size_t room = sizeof(stream->greeting) - 1 - stream->greeting_len;
	ssize_t len = recv(stream->fd, end, room, MSG_PEEK);
	uint64_t port;

	if (len < 0 && errno == EAGAIN)
		return;

	char *newline = len > 0 ? memchr(end, '\n', len) : NULL;

	if (newline)
		len = newline - end + 1;
	if (len <= 0 || recv(stream->fd, end, len, 0) != len) {
		stream->phase = VSOCK_FINISHED;
		return;
	}
	stream->greeting_len += len;
	if (!newline) {
		if ((size_t)len == room || stream->hung_up)
			stream->phase = VSOCK_FINISHED;
		return;
	}
	if (newline > stream->greeting && newline[-1] == '\r')
		newline--;
	*newline = '\0';
	if (strchr(stream->greeting, '\0') != newline ||
	    strncasecmp(stream->greeting, "CONNECT ", 8) != 0 ||
	    !text_to_number(stream->greeting + 8, UINT32_MAX, &port)) {
		stream->phase = VSOCK_FINISHED;
		return;
	}
	stream->guest_port = port;
	stream->phase = VSOCK_REQUESTED;
	stream->owed_op = VIRTIO_VSOCK_OP_REQUEST;
}

/* A part of the bucket at a time, so that slow streams interleave. */
size_t vsock_gate_allowance(struct vsock_gate *gate)
{
	uint64_t bucket = gate->share.limiter->bytes.size;

	if (!share_admits(&gate->share, &gate->device->board->loop, &gate->device->task))
		return 0;
	return bucket ? MAX(bucket / 2, KIB) : SIZE_MAX;
}

static size_t allowance(struct vsock_stream *stream, enum vsock_queue direction)
{
	return stream->gates ? vsock_gate_allowance(&stream->gates[direction]) : SIZE_MAX;
}

static void charge(struct vsock_stream *stream, enum vsock_queue direction, size_t len)
{
	if (stream->gates && len)
		share_charge(&stream->gates[direction].share, len);
}

/* Gives the bytes that the guest need not send again, which a deaf host takes all of. */
static size_t send_to_host(struct vsock_stream *stream, const struct iov_list *data)
{
	struct msghdr message = { .msg_iov = data->iov, .msg_iovlen = data->count };
	ssize_t sent = sendmsg(stream->fd, &message, MSG_NOSIGNAL);

	if (sent >= 0 || errno == EAGAIN)
		return MAX(sent, 0);
	/* What the host wrote before it went away is still delivered. */
	stream->host_shutdown |= VIRTIO_VSOCK_SHUTDOWN_RCV;
	return data->len;
}

/* The guest's end-of-file reaches the host only after all that came before it. */
static void pass_on_shutdown(struct vsock_stream *stream)
{
	if (stream->backlog.len)
		return;
	if (stream->phase == VSOCK_DRAINING)
		stream->phase = VSOCK_FINISHED;
	else if (stream->guest_shutdown == SHUTDOWN_BOTH)
		stream->phase = VSOCK_BROKEN; /* a reset is also how a clean close is confirmed */
	else if (stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND)
		shutdown(stream->fd, SHUT_WR);
}

static void flush_backlog(struct vsock_stream *stream)
{
	size_t allowed = allowance(stream, VSOCK_TX);
	struct iovec iov = { stream->backlog.data, MIN(stream->backlog.len, allowed) };
	size_t sent =
		allowed ? send_to_host(stream, &(struct iov_list){ &iov, 1, iov.iov_len }) : 0;

	charge(stream, VSOCK_TX, sent);
	stream->forwarded += sent;
	buffer_consume(&stream->backlog, sent);
	stream->held_back[VSOCK_TX] = sent == allowed && stream->backlog.len;
	if (!stream->backlog.len)
		buffer_free(&stream->backlog);
	pass_on_shutdown(stream);
}

void vsock_stream_let_on(struct vsock_stream *stream, enum vsock_queue direction)
{
	stream->held_back[direction] = false;
	if (direction == VSOCK_TX)
		flush_backlog(stream);
}

static bool has_unread_bytes(int fd)
{
	char byte;

	return recv(fd, &byte, 1, MSG_PEEK) > 0;
}

void vsock_stream_on_events(struct vsock_stream *stream, uint32_t epoll_events)
{
	bool gone = epoll_events & (EPOLLHUP | EPOLLERR);

	stream->readable |= gone || epoll_events & (EPOLLIN | EPOLLRDHUP);
	stream->hung_up |= gone || epoll_events & EPOLLRDHUP;
	if (gone)
		stream->host_shutdown |= VIRTIO_VSOCK_SHUTDOWN_RCV;
	if (stream->phase == VSOCK_GREETING)
		read_greeting(stream);
	if (stream->phase == VSOCK_REQUESTED && gone && !has_unread_bytes(stream->fd))
		stream->phase = stream->owed_op ? VSOCK_FINISHED : VSOCK_BROKEN;
	if (stream->backlog.len && (gone || epoll_events & EPOLLOUT))
		flush_backlog(stream);
}

static bool may_send_at_once(struct vsock_stream *stream, size_t len)
{
	if (!len || stream->backlog.len)
		return false;
	return !stream->gates || (TAILQ_EMPTY(&stream->gates[VSOCK_TX].waiting) &&
				  len <= allowance(stream, VSOCK_TX));
}

static void on_data(struct vsock_stream *stream, struct iov_list *payload)
{
	if (payload->len > VSOCK_WINDOW - stream->backlog.len ||
	    stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND) {
		stream->phase = VSOCK_BROKEN;
		return;
	}
	if (may_send_at_once(stream, payload->len)) {
		size_t sent = send_to_host(stream, payload);

		charge(stream, VSOCK_TX, sent);
		stream->forwarded += sent;
		iov_skip(payload, sent);
	}
	if (payload->len) {
		iov_read_at(payload, 0, buffer_reserve(&stream->backlog, payload->len),
			    payload->len);
		buffer_commit(&stream->backlog, payload->len);
	}
}

static void on_accepted(struct vsock_stream *stream)
{
	char line[32];
	struct iovec iov = { line, snprintf(line, sizeof(line), "OK %u\n", stream->host_port) };

	/* Nothing else has been written, so the socket has room. */
	bool sent = send_to_host(stream, &(struct iov_list){ &iov, 1, iov.iov_len }) == iov.iov_len;

	stream->phase = sent ? VSOCK_OPEN : VSOCK_BROKEN;
}

void vsock_stream_on_packet(struct vsock_stream *stream, const struct virtio_vsock_hdr *header,
			    struct iov_list *payload)
{
	stream->guest_window = header->buf_alloc;
	stream->guest_forwarded = header->fwd_cnt;
	if (header->op == VIRTIO_VSOCK_OP_RST) {
		stream->phase = stream->backlog.len ? VSOCK_DRAINING : VSOCK_FINISHED;
		return;
	}
	if (stream->phase != VSOCK_OPEN) {
		if (stream->phase == VSOCK_REQUESTED && !stream->owed_op &&
		    header->op == VIRTIO_VSOCK_OP_RESPONSE)
			on_accepted(stream);
		else
			stream->phase = VSOCK_BROKEN;
		return;
	}
	switch (header->op) {
	case VIRTIO_VSOCK_OP_RW:
		on_data(stream, payload);
		break;
	case VIRTIO_VSOCK_OP_SHUTDOWN:
		stream->guest_shutdown |= header->flags & SHUTDOWN_BOTH;
		if (stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV)
			shutdown(stream->fd, SHUT_RD);
		pass_on_shutdown(stream);
		break;
	case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
		stream->owed_op = stream->owed_op ?: VIRTIO_VSOCK_OP_CREDIT_UPDATE;
		break;
	case VIRTIO_VSOCK_OP_CREDIT_UPDATE:
		break;
	default:
		stream->phase = VSOCK_BROKEN;
	}
}

static uint32_t credit(const struct vsock_stream *stream)
{
	uint32_t in_transit = stream->sent - stream->guest_forwarded;

	return in_transit < stream->guest_window ? stream->guest_window - in_transit : 0;
}

static bool may_read(const struct vsock_stream *stream)
{
	if (!stream->readable || stream->held_back[VSOCK_RX] ||
	    stream->host_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND)
		return false;
	/* The end of the file takes no credit. */
	return credit(stream) || stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV ||
	       (stream->hung_up && !has_unread_bytes(stream->fd));
}

/* Linux caps its send window at its own buffer size, so the smaller of the two counts. */
static bool owes_credit(const struct vsock_stream *stream)
{
	uint32_t unreported = stream->forwarded - stream->reported_forwarded;

	return unreported > MIN(VSOCK_WINDOW, stream->guest_window) / 4;
}

bool vsock_stream_has_packet(const struct vsock_stream *stream)
{
	if (stream->phase == VSOCK_BROKEN)
		return true;
	if (stream->phase == VSOCK_REQUESTED)
		return stream->owed_op;
	return stream->phase == VSOCK_OPEN &&
	       (stream->owed_op || stream->host_shutdown != stream->reported_shutdown ||
		owes_credit(stream) || may_read(stream));
}

static uint32_t read_from_host(struct vsock_stream *stream, struct iov_list *room)
{
	size_t allowed = allowance(stream, VSOCK_RX);
	ssize_t len = 0;

	stream->held_back[VSOCK_RX] = !allowed;
	if (!allowed)
		return 0;
	iov_truncate(room, MIN(credit(stream), MIN(allowed, PAYLOAD_MAX)));
	if (room->len && !(stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV))
		len = readv(stream->fd, room->iov, room->count);
	if (len > 0) {
		charge(stream, VSOCK_RX, len);
		stream->sent += len;
		return len;
	}
	stream->readable = false;
	if (len == 0)
		stream->host_shutdown |= VIRTIO_VSOCK_SHUTDOWN_SEND;
	else if (errno != EAGAIN)
		stream->phase = VSOCK_BROKEN;
	return 0;
}

static uint16_t next_op(struct vsock_stream *stream, struct virtio_vsock_hdr *header,
			struct iov_list *room)
{
	uint16_t owed = stream->owed_op;

	stream->owed_op = 0;
	if (owed && stream->phase != VSOCK_BROKEN)
		return owed;
	if (stream->phase == VSOCK_OPEN && may_read(stream)) {
		header->len = read_from_host(stream, room);
		if (header->len)
			return VIRTIO_VSOCK_OP_RW;
	}
	if (stream->phase == VSOCK_BROKEN) {
		stream->phase = VSOCK_FINISHED;
		return VIRTIO_VSOCK_OP_RST;
	}
	if (stream->host_shutdown != stream->reported_shutdown) {
		header->flags = stream->reported_shutdown = stream->host_shutdown;
		if (header->flags == SHUTDOWN_BOTH)
			stream->phase = VSOCK_FINISHED;
		return VIRTIO_VSOCK_OP_SHUTDOWN;
	}
	return owes_credit(stream) ? VIRTIO_VSOCK_OP_CREDIT_UPDATE : VIRTIO_VSOCK_OP_INVALID;
}

bool vsock_stream_next_packet(struct vsock_stream *stream, struct virtio_vsock_hdr *header,
			      struct iov_list *room)
{
	header->op = next_op(stream, header, room);
	if (header->op == VIRTIO_VSOCK_OP_INVALID)
		return false;
	header->buf_alloc = VSOCK_WINDOW;
	header->fwd_cnt = stream->reported_forwarded = stream->forwarded;
	return true;
}
