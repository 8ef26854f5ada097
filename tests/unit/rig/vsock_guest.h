/* Both ends of vsock connections on the rig: the guest's packets, and the host's sockets. */
#pragma once

#include <linux/virtio_vsock.h>

#include "devices/virtio/vsock.h"
#include "tests/unit/rig/driver.h"

#define GUEST_PORT 1024
#define GUEST_WINDOW (256 * KIB)
#define SHUTDOWN_BOTH (VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND)

struct connection {
	struct rig *rig;
	int fd; /* the host's end, non-blocking */
	struct vsock_dial ports;
	/* The guest's side of the credit. */
	uint32_t window, consumed, sent;
	/* As the device last reported it. */
	uint32_t peer_window, peer_consumed;
};

struct packet {
	struct virtio_vsock_hdr header;
	const uint8_t *payload;
};

void connection_close(struct connection *connection);
#define autoconnection __attribute__((cleanup(connection_close)))

/* A client of the listener that has said nothing yet. */
struct connection host_dial(struct rig *rig);
void host_say(struct connection *connection, const char *text);
/* Takes the request that a greeting has led to, accepts it, and reads the "OK" line. */
void guest_accept(struct connection *connection);
struct connection host_connect(struct rig *rig);
/* Plays the dialer for one request. fd is the host's end, or -1 if nobody listens. */
int host_answer_dial(struct rig *rig, bool listening);

struct virtio_vsock_hdr guest_header(const struct connection *connection, uint16_t op);
/* Each waits until the device has taken the packet. */
void guest_send_packet(struct rig *rig, const struct virtio_vsock_hdr *header, const void *payload,
		       uint32_t len);
void guest_send(struct connection *connection, uint16_t op, uint32_t flags);
void guest_write(struct connection *connection, const void *data, uint32_t len);
uint32_t guest_credit(const struct connection *connection);
/* Offers one buffer, unless one is there already. The op is 0 if the device has nothing. */
struct packet guest_receive(struct connection *connection, uint32_t room);
struct packet guest_expect(struct connection *connection, uint16_t op);
