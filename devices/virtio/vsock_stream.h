/*
 * One vsock connection: a Unix socket on one side, packets and credit on the other.
 * The socket is polled edge-triggered, so one that cannot make progress costs nothing.
 */
#pragma once

#include <linux/virtio_vsock.h>
#include <sys/queue.h>

#include "devices/virtio/iov.h"
#include "devices/virtio/vsock.h"
#include "lib/base/buffer.h"

enum vsock_phase {
	VSOCK_GREETING,	 /* the host's CONNECT line is not complete */
	VSOCK_REQUESTED, /* the guest has not answered the host's request */
	VSOCK_DIALING,	 /* the dialer has not answered the guest's request */
	VSOCK_OPEN,
	VSOCK_DRAINING, /* the guest has forgotten it, but the host has bytes left to read */
	VSOCK_BROKEN,	/* the guest is owed a reset */
	VSOCK_FINISHED,
};

/* A rate limit on one direction, and the streams that wait for it. */
struct vsock_gate {
	struct limiter_share share;
	struct virtio_device *device;
	TAILQ_HEAD(, vsock_stream) waiting;
};

struct vsock_stream {
	enum vsock_phase phase;
	int fd;
	uint32_t host_port, guest_port;
	char greeting[32];
	unsigned greeting_len;

	/* Host to guest. Counters wrap. */
	uint32_t sent, guest_window, guest_forwarded;
	bool readable, hung_up;
	uint16_t owed_op; /* a request, response or credit update that has not gone out */
	uint32_t host_shutdown, reported_shutdown;

	/* Guest to host. */
	struct buffer backlog;
	uint32_t forwarded, reported_forwarded;
	uint32_t guest_shutdown;

	/* By VSOCK_RX and VSOCK_TX. */
	struct vsock_gate *gates; /* NULL if the guest's port has no limit */
	bool held_back[2], is_waiting[2];
	TAILQ_ENTRY(vsock_stream) waiting_link[2];

	/* The device's own. */
	LIST_ENTRY(vsock_stream) bucket_link;
	TAILQ_ENTRY(vsock_stream) turn_link;
	bool has_turn, polls_output;
	size_t counted_backlog;
};

void vsock_stream_on_events(struct vsock_stream *stream, uint32_t epoll_events);
/* header is our own copy, and payload holds exactly header->len bytes. */
void vsock_stream_on_packet(struct vsock_stream *stream, const struct virtio_vsock_hdr *header,
			    struct iov_list *payload);

/* The bytes that may pass now. If none may, the device is scheduled for when some do. */
size_t vsock_gate_allowance(struct vsock_gate *gate);
/* For a stream that was held back, once its gate is open. */
void vsock_stream_let_on(struct vsock_stream *stream, enum vsock_queue direction);

bool vsock_stream_has_packet(const struct vsock_stream *stream);
/* Sets op, flags, len and credit, and puts the payload in room. False if there was nothing. */
bool vsock_stream_next_packet(struct vsock_stream *stream, struct virtio_vsock_hdr *header,
			      struct iov_list *room);
