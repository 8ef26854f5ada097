/* Any packets from the guest, against host clients that greet, write and leave as they like. */
#include <sys/socket.h>

#include "tests/fuzz/monitor/device.h"
#include "tests/unit/rig/vsock_guest.h"

#define SLOTS 4
#define REPEATS_MAX 8

/* which is the slot of the connection. */
enum action {
	HOST_DIAL,
	HOST_SAY,  /* the step's bytes */
	HOST_SEND, /* number bytes */
	HOST_READ, /* number bytes */
	HOST_SHUT, /* number is as for shutdown; one more closes */
	HOST_ANSWER_DIAL,
	GUEST_SEND,	/* value is a struct packet_fields, and number the payload's size */
	GUEST_SEND_RAW, /* the step's bytes, number times more */
	GUEST_RECEIVE,	/* with room for number bytes */
	GUEST_AWAIT_EVENT,
	MIGRATE,
	ACTIONS
};

struct packet_fields {
	uint8_t op, flags, repeats;
	uint8_t consumed;
	uint32_t window;
};

struct peers {
	struct rig *rig;
	struct connection slots[SLOTS];
};

static const char zeroes[DEVICE_BUFFER_MAX];
static char scratch[DEVICE_BUFFER_MAX];

static void offer(struct rig *rig, unsigned queue, const struct vring_desc *parts, unsigned count,
		  unsigned repeats)
{
	for (unsigned i = 0; i <= repeats; i++)
		driver_offer(rig, queue, parts, count);
	transport_kick(rig, queue);
}

static void send_packet(struct connection *connection, struct step step)
{
	struct packet_fields fields;
	uint64_t value = step.value;

	memcpy(&fields, &value, sizeof(fields));
	connection->window = fields.window;
	connection->consumed += fields.consumed;

	struct virtio_vsock_hdr header = guest_header(connection, fields.op);

	header.flags = fields.flags;
	header.len = step.number % DEVICE_BUFFER_MAX;

	struct vring_desc parts[] = { driver_readable(connection->rig, &header, sizeof(header)),
				      driver_readable(connection->rig, NULL, header.len) };

	offer(connection->rig, VSOCK_TX, parts, 2, fields.repeats % REPEATS_MAX);
}

/* There is one receive buffer, in high RAM, where nothing else writes. */
static void receive_packet(struct connection *connection, uint32_t room)
{
	struct rig *rig = connection->rig;
	struct rig_queue *queue = &rig->queues[VSOCK_RX];
	struct vring_desc buffer = { RIG_HIGH_RAM, room % RIG_HIGH_RAM_SIZE, VRING_DESC_F_WRITE };
	struct virtio_vsock_hdr header;
	struct vring_used_elem used;

	if (queue->next_avail == queue->next_used)
		offer(rig, VSOCK_RX, &buffer, 1, 0);
	device_run(rig);
	if (!driver_take_used(rig, VSOCK_RX, &used))
		return;
	memcpy(&header, rig_ram(rig, RIG_HIGH_RAM), sizeof(header));
	require(used.len == sizeof(header) + header.len && used.len <= queue->desc[used.id].len);
	require(header.src_cid == VSOCK_HOST_CID && header.dst_cid == RIG_GUEST_CID);
	require(header.op >= VIRTIO_VSOCK_OP_REQUEST && header.op <= VIRTIO_VSOCK_OP_CREDIT_UPDATE);
	require(!header.len || header.op == VIRTIO_VSOCK_OP_RW);
	if (header.op == VIRTIO_VSOCK_OP_REQUEST)
		connection->ports = (struct vsock_dial){ header.src_port, header.dst_port };
}

static void take_step(struct peers *peers, struct step step, const uint8_t *bytes)
{
	struct connection *connection = &peers->slots[step.which % SLOTS];
	struct rig *rig = peers->rig;
	struct vring_desc part;

	switch (step.action % ACTIONS) {
	case HOST_DIAL:
		connection_close(connection);
		connection->fd = host_dial(rig).fd;
		break;
	case HOST_SAY:
		send(connection->fd, bytes, step.len, 0);
		break;
	case HOST_SEND:
		send(connection->fd, zeroes, step.number % sizeof(zeroes), 0);
		break;
	case HOST_READ:
		recv(connection->fd, scratch, step.number % sizeof(scratch), 0);
		break;
	case HOST_SHUT:
		if (shutdown(connection->fd, step.number % 4) < 0)
			connection_close(connection);
		break;
	case HOST_ANSWER_DIAL:
		if (recv(rig->host_fd, (char[1]){ 0 }, 1, MSG_PEEK) <= 0)
			break;
		connection_close(connection);
		connection->fd = host_answer_dial(rig, step.number % 2);
		break;
	case GUEST_SEND:
		send_packet(connection, step);
		break;
	case GUEST_SEND_RAW:
		part = driver_readable(rig, bytes, step.len);
		offer(rig, VSOCK_TX, &part, 1, step.number % VIRTQ_SIZE_MAX);
		break;
	case GUEST_RECEIVE:
		receive_packet(connection, step.number);
		break;
	case GUEST_AWAIT_EVENT:
		part = driver_writable(rig, step.number % 8);
		offer(rig, VSOCK_EVENTS, &part, 1, 0);
		break;
	case MIGRATE:
		rig_migrate(rig);
	}
	device_run(rig);
}

static void run(struct input *input)
{
	struct peers peers = { device_start((struct step){ DEVICE_VSOCK }) };
	struct step step;

	for (uint32_t i = 0; i < SLOTS; i++)
		peers.slots[i] = (struct connection){ peers.rig, -1, { i, GUEST_PORT } };
	for (const uint8_t *bytes; (bytes = input_next_step(input, &step));)
		take_step(&peers, step, bytes);
	device_finish(peers.rig);
	for (unsigned i = 0; i < SLOTS; i++)
		connection_close(&peers.slots[i]);
}

static void seed_packet(uint32_t len, struct packet_fields fields)
{
	uint64_t value;

	fields.window = GUEST_WINDOW;
	memcpy(&value, &fields, sizeof(value));
	seed_step(GUEST_SEND, .number = len, .value = value);
	seed_step(GUEST_RECEIVE, .number = 4096);
}

static void seed_connection(bool from_host)
{
	static const char greeting[] = "CONNECT 1024\n";

	if (from_host) {
		seed_step(HOST_DIAL);
		seed_step_with(greeting, strlen(greeting), HOST_SAY);
		seed_step(GUEST_RECEIVE, .number = 4096);
		seed_packet(0, (struct packet_fields){ VIRTIO_VSOCK_OP_RESPONSE });
	} else {
		seed_packet(0, (struct packet_fields){ VIRTIO_VSOCK_OP_REQUEST });
		seed_step(HOST_ANSWER_DIAL, .number = 1);
	}
	seed_step(HOST_SEND, .number = 5000);
	seed_packet(100, (struct packet_fields){ VIRTIO_VSOCK_OP_RW });
}

static void make_seeds(void)
{
	struct virtio_vsock_hdr stray = guest_header(&(struct connection){ 0 }, VIRTIO_VSOCK_OP_RW);

	for (unsigned from_host = 0; from_host < 2; from_host++) {
		seed_connection(from_host);
		seed_packet(60000, (struct packet_fields){ VIRTIO_VSOCK_OP_RW, .repeats = 5 });
		seed_packet(0, (struct packet_fields){ VIRTIO_VSOCK_OP_SHUTDOWN, SHUTDOWN_BOTH });
		seed_step(HOST_READ, .number = 80000);
		seed_finish();

		seed_connection(from_host);
		seed_step(HOST_SHUT, .number = SHUT_WR);
		seed_packet(0, (struct packet_fields){ VIRTIO_VSOCK_OP_CREDIT_REQUEST });
		seed_step(MIGRATE);
		seed_step(GUEST_AWAIT_EVENT, .number = 4);
		seed_step(GUEST_AWAIT_EVENT, .number = 4);
		seed_finish();
	}
	seed_step_with(&stray, sizeof(stray), GUEST_SEND_RAW, .number = 200);
	seed_step(GUEST_RECEIVE, .number = 4096);
	seed_finish();
}

FUZZ_TARGET("vsock", run, make_seeds)
