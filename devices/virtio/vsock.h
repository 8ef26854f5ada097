/*
 * virtio-vsock (virtio 1.2, section 5.10), with Unix stream sockets on the host's side.
 *
 * Host to guest: connect to the listener, write "CONNECT port\n", and read "OK port\n".
 * Guest to host: the device makes no sockets. It sends a struct vsock_dial to the dialer, which
 * sends the same back, with a connected non-blocking socket attached if there is a listener.
 */
#pragma once

#include "devices/virtio/limiter.h"
#include "devices/virtio/virtio.h"

#define VSOCK_HOST_CID 2
#define VSOCK_CONNECTIONS_MAX 1024
/* What the guest may send on one connection ahead of the host's reader. */
#define VSOCK_WINDOW (256 * KIB)
#define VSOCK_BUFFERED_MAX (32 * MIB)
#define VSOCK_RESETS_MAX 256

enum vsock_queue {
	VSOCK_RX,
	VSOCK_TX,
	VSOCK_EVENTS
};

enum vsock_counter {
	VSOCK_RX_PACKETS,
	VSOCK_RX_BYTES,
	VSOCK_TX_PACKETS,
	VSOCK_TX_BYTES,
	VSOCK_TX_DROPPED,
	VSOCK_OPENED,
	VSOCK_CLOSED,
	VSOCK_RESETS,
};

struct vsock_dial {
	uint32_t host_port;
	uint32_t guest_port;
};

/* Both descriptors are non-blocking and stay the caller's. */
struct vsock_config {
	uint32_t guest_cid;
	int listen_fd;
	int dial_fd; /* a SOCK_SEQPACKET socket; with -1 the guest cannot connect out */
	struct limiter *rx_limiter, *tx_limiter;
	uint32_t limited_port; /* connections to this port of the guest draw on those; 0: none */
};

extern const struct virtio_type vsock_type;

struct virtio_device *vsock_create(struct board *board, const struct vsock_config *config,
				   struct error *err);
/* The last one may be closed afterwards. Connections that it has not answered are reset. */
int vsock_replace_dialer(struct virtio_device *device, int fd, struct error *err);
