#include "tests/unit/rig/vsock_guest.h"

#include <string.h>
#include <sys/socket.h>

#include "lib/base/cleanup.h"
#include "lib/base/unixsock.h"

void connection_close(struct connection *connection)
{
	close_fd(&connection->fd);
}

struct connection host_dial(struct rig *rig)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	require(connect(fd, (struct sockaddr *)&rig->listener, rig->listener_len) == 0);
	return (struct connection){ .rig = rig, .fd = fd, .window = GUEST_WINDOW };
}

void host_say(struct connection *connection, const char *text)
{
	require(send(connection->fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text));
	rig_settle(connection->rig);
}

void guest_accept(struct connection *connection)
{
	struct packet request = guest_expect(connection, VIRTIO_VSOCK_OP_REQUEST);
	char line[32] = "", expected[32];

	require(request.header.dst_port == GUEST_PORT);
	connection->ports = (struct vsock_dial){ request.header.src_port, GUEST_PORT };
	guest_send(connection, VIRTIO_VSOCK_OP_RESPONSE, 0);
	snprintf(expected, sizeof(expected), "OK %u\n", connection->ports.host_port);
	require(read(connection->fd, line, sizeof(line) - 1) > 0 && strcmp(line, expected) == 0);
}

struct connection host_connect(struct rig *rig)
{
	struct connection connection = host_dial(rig);

	host_say(&connection, "CONNECT 1024\n");
	guest_accept(&connection);
	return connection;
}

int host_answer_dial(struct rig *rig, bool listening)
{
	struct fd_list attached = { .count = listening };
	struct vsock_dial ports;
	int pair[2] = { -1, -1 };

	require(recv(rig->host_fd, &ports, sizeof(ports), 0) == sizeof(ports));
	require(!listening ||
		socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
	attached.fds[0] = pair[0];
	require(unix_send(rig->host_fd, &ports, sizeof(ports), &attached) == sizeof(ports));
	fd_list_close(&attached);
	return pair[1];
}

struct virtio_vsock_hdr guest_header(const struct connection *connection, uint16_t op)
{
	return (struct virtio_vsock_hdr){
		.src_cid = RIG_GUEST_CID,
		.dst_cid = VSOCK_HOST_CID,
		.src_port = connection->ports.guest_port,
		.dst_port = connection->ports.host_port,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = op,
		.buf_alloc = connection->window,
		.fwd_cnt = connection->consumed,
	};
}

void guest_send_packet(struct rig *rig, const struct virtio_vsock_hdr *header, const void *payload,
		       uint32_t len)
{
	struct vring_desc parts[] = { driver_readable(rig, header, sizeof(*header)),
				      driver_readable(rig, payload, len) };

	driver_exchange(rig, VSOCK_TX, parts, 2);
}

void guest_send(struct connection *connection, uint16_t op, uint32_t flags)
{
	struct virtio_vsock_hdr header = guest_header(connection, op);

	header.flags = flags;
	guest_send_packet(connection->rig, &header, NULL, 0);
}

void guest_write(struct connection *connection, const void *data, uint32_t len)
{
	struct virtio_vsock_hdr header = guest_header(connection, VIRTIO_VSOCK_OP_RW);

	header.len = len;
	connection->sent += len;
	guest_send_packet(connection->rig, &header, data, len);
}

/* Like Linux, it sends no more than its own buffer would hold. */
uint32_t guest_credit(const struct connection *connection)
{
	return MIN(connection->peer_window, connection->window) -
	       (connection->sent - connection->peer_consumed);
}

struct packet guest_receive(struct connection *connection, uint32_t room)
{
	struct rig *rig = connection->rig;
	struct rig_queue *queue = &rig->queues[VSOCK_RX];
	struct packet packet = { 0 };
	struct vring_used_elem used;

	if (queue->next_avail == queue->next_used) {
		struct vring_desc buffer = driver_writable(rig, sizeof(packet.header) + room);

		driver_offer(rig, VSOCK_RX, &buffer, 1);
		driver_kick(rig, VSOCK_RX);
	}
	rig_settle(rig);
	if (!driver_take_used(rig, VSOCK_RX, &used))
		return packet;

	const uint8_t *bytes = rig_ram(rig, queue->desc[used.id].addr);

	memcpy(&packet.header, bytes, sizeof(packet.header));
	packet.payload = bytes + sizeof(packet.header);
	require(used.len == sizeof(packet.header) + packet.header.len);
	require(packet.header.src_cid == VSOCK_HOST_CID && packet.header.dst_cid == RIG_GUEST_CID);
	connection->peer_window = packet.header.buf_alloc;
	connection->peer_consumed = packet.header.fwd_cnt;
	return packet;
}

struct packet guest_expect(struct connection *connection, uint16_t op)
{
	struct packet packet = guest_receive(connection, 4096);

	if (packet.header.op != op)
		fprintf(stderr, "expected vsock op %u, got %u\n", op, packet.header.op);
	require(packet.header.op == op);
	return packet;
}
