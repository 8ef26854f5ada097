/* Making and losing connections; vsock_stream_test.c has what flows through them. */
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/unit/rig/vsock_guest.h"
#include "tests/unit/test.h"

#define NOTHING VIRTIO_VSOCK_OP_INVALID

static struct rig *live(void)
{
	return driver_new((struct rig_options){ .kind = DEVICE_VSOCK });
}

static struct connection from_guest(struct rig *rig)
{
	return (struct connection){ rig, -1, { 52, 7000 }, GUEST_WINDOW };
}

static uint64_t open_connections(struct rig *rig)
{
	return rig->device->counters[VSOCK_OPENED] - rig->device->counters[VSOCK_CLOSED];
}

static void expect_closed(struct connection *connection)
{
	char byte;

	rig_settle(connection->rig);
	ck_assert(read(connection->fd, &byte, 1) == 0 || errno == ECONNRESET);
}

static void expect_working(struct connection *connection)
{
	char reply[8] = "";

	host_say(connection, "ping");
	ck_assert_mem_eq(guest_expect(connection, VIRTIO_VSOCK_OP_RW).payload, "ping", 4);
	guest_write(connection, "pong", 4);
	ck_assert_int_eq(read(connection->fd, reply, sizeof(reply)), 4);
	ck_assert_str_eq(reply, "pong");
}

TEST(host_connects_to_the_guest)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	ck_assert_uint_eq(transport_read_config(rig, 0, 8), RIG_GUEST_CID);
	expect_working(&connection);
}

TEST(greeting_may_come_byte_by_byte)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_dial(rig);

	for (const char *at = "connect 1024\r\n"; *at; at++) {
		guest_expect(&connection, NOTHING);
		host_say(&connection, (char[]){ *at, '\0' });
	}
	guest_accept(&connection);
	expect_working(&connection);
}

TEST(data_may_come_with_the_greeting)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_dial(rig);

	host_say(&connection, "CONNECT 1024\nearly");
	guest_accept(&connection);
	ck_assert_mem_eq(guest_expect(&connection, VIRTIO_VSOCK_OP_RW).payload, "early", 5);
}

static const char *const bad_greetings[] = {
	"\n",
	"GET / HTTP/1.1\r\n",
	"CONNECT \n",
	"CONNECT -1\n",
	"CONNECT 4294967296\n",
	"CONNECT 1024 \n",
	"CONNECT 1024\rmore\n",
	"CONNECT 00000000000000000000000000001024",
};

TEST_EACH(bad_greeting_closes_only_that_connection, ARRAY_SIZE(bad_greetings))
{
	autorig struct rig *rig = live();
	autoconnection struct connection good = host_connect(rig), bad = host_dial(rig);

	host_say(&bad, bad_greetings[variant]);
	expect_closed(&bad);
	expect_working(&good);
}

TEST_EACH(client_that_leaves_early_is_forgotten, 3)
{
	static const char *const words[] = { "", "CONNECT 10", "CONNECT 1024\n" };
	autorig struct rig *rig = live();
	struct connection connection = host_dial(rig);

	host_say(&connection, words[variant]);
	connection_close(&connection);
	rig_settle(rig);
	guest_expect(&connection, NOTHING);
	ck_assert_uint_eq(open_connections(rig), 0);
}

TEST(client_that_leaves_after_the_request_is_reset)
{
	autorig struct rig *rig = live();
	struct connection connection = host_dial(rig);

	host_say(&connection, "CONNECT 1024\n");
	guest_expect(&connection, VIRTIO_VSOCK_OP_REQUEST);
	connection_close(&connection);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
	ck_assert_uint_eq(open_connections(rig), 0);
}

TEST_EACH(guest_that_does_not_accept_closes_the_client, 2)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_dial(rig);

	host_say(&connection, "CONNECT 1024\n");
	connection.ports = (struct vsock_dial){
		guest_expect(&connection, VIRTIO_VSOCK_OP_REQUEST).header.src_port, GUEST_PORT
	};
	guest_send(&connection, variant ? VIRTIO_VSOCK_OP_RW : VIRTIO_VSOCK_OP_RST, 0);
	expect_closed(&connection);
	guest_expect(&connection, variant ? VIRTIO_VSOCK_OP_RST : NOTHING);
}

TEST(guest_connects_through_the_dialer)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = from_guest(rig);

	guest_send(&connection, VIRTIO_VSOCK_OP_REQUEST, 0);
	connection.fd = host_answer_dial(rig, true);

	struct packet response = guest_expect(&connection, VIRTIO_VSOCK_OP_RESPONSE);

	ck_assert_uint_eq(response.header.src_port, 52);
	ck_assert_uint_eq(response.header.dst_port, 7000);
	expect_working(&connection);
}

TEST_EACH(port_with_no_listener_is_reset, 2)
{
	autorig struct rig *rig =
		driver_new((struct rig_options){ .kind = DEVICE_VSOCK, .no_dialer = variant });
	struct connection connection = from_guest(rig);

	guest_send(&connection, VIRTIO_VSOCK_OP_REQUEST, 0);
	if (!variant)
		host_answer_dial(rig, false);
	ck_assert_uint_eq(guest_expect(&connection, VIRTIO_VSOCK_OP_RST).header.dst_port, 7000);
	ck_assert_uint_eq(open_connections(rig), 0);
}

TEST(dialer_that_has_gone_means_a_reset)
{
	autorig struct rig *rig = live();
	struct connection connection = from_guest(rig);

	close_fd(&rig->host_fd);
	guest_send(&connection, VIRTIO_VSOCK_OP_REQUEST, 0);
	ck_assert_uint_eq(guest_expect(&connection, VIRTIO_VSOCK_OP_RST).header.dst_port, 7000);
}

TEST(late_answer_from_the_dialer_is_closed)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = from_guest(rig);

	guest_send(&connection, VIRTIO_VSOCK_OP_REQUEST, 0);
	guest_send(&connection, VIRTIO_VSOCK_OP_RST, 0);
	connection.fd = host_answer_dial(rig, true);
	expect_closed(&connection);
	guest_expect(&connection, NOTHING);
}

TEST(dial_with_no_descriptor_left_is_reset)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = from_guest(rig);
	struct rlimit usual;

	guest_send(&connection, VIRTIO_VSOCK_OP_REQUEST, 0);
	connection.fd = host_answer_dial(rig, true);
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
	rig_settle(rig);
	setrlimit(RLIMIT_NOFILE, &usual);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
	ck_assert_uint_eq(open_connections(rig), 0);
}

TEST(unknown_type_is_reset_and_a_stray_reset_is_not)
{
	autorig struct rig *rig = live();
	struct connection connection = from_guest(rig);
	struct virtio_vsock_hdr header = guest_header(&connection, VIRTIO_VSOCK_OP_REQUEST);

	header.type = VIRTIO_VSOCK_TYPE_SEQPACKET;
	guest_send_packet(rig, &header, NULL, 0);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
	guest_send(&connection, VIRTIO_VSOCK_OP_RST, 0);
	guest_expect(&connection, NOTHING);
	ck_assert_uint_eq(rig->device->counters[VSOCK_OPENED], 0);
}

TEST(unknown_operation_resets_the_connection)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	guest_send(&connection, 99, 0);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
	expect_closed(&connection);
}

TEST(packet_with_a_false_address_or_length_is_dropped)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);
	struct virtio_vsock_hdr headers[3];
	struct vring_desc stump = driver_readable(rig, NULL, sizeof(headers[0]) - 1);

	headers[0] = headers[1] = headers[2] = guest_header(&connection, VIRTIO_VSOCK_OP_RST);
	headers[0].src_cid += BIT(32);
	headers[1].dst_cid++;
	headers[2].len = 5;
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		guest_send_packet(rig, &headers[i], "four", 4);
	driver_exchange(rig, VSOCK_TX, &stump, 1);
	ck_assert_uint_eq(rig->device->counters[VSOCK_TX_DROPPED], 4);
	expect_working(&connection);
}

TEST_EACH(unusable_receive_buffer_stops_the_device, 2)
{
	autorig struct rig *rig = live();
	struct connection connection = from_guest(rig);
	struct vring_desc buffer = variant ? driver_readable(rig, NULL, 4096)
					   : driver_writable(rig, sizeof(struct virtio_vsock_hdr));

	driver_offer(rig, VSOCK_RX, &buffer, 1);
	guest_send(&connection, VIRTIO_VSOCK_OP_RW, 0);
	ck_assert(driver_needs_reset(rig));
}

TEST(transmit_goes_on_with_no_receive_buffers_until_the_backlog_is_full)
{
	autorig struct rig *rig = live();
	struct connection connection = from_guest(rig);
	struct virtio_vsock_hdr header = guest_header(&connection, VIRTIO_VSOCK_OP_RW);
	struct vring_desc stray = driver_readable(rig, &header, sizeof(header));

	for (unsigned i = 0; i < VSOCK_RESETS_MAX; i++)
		driver_exchange(rig, VSOCK_TX, &stray, 1);
	for (unsigned i = 0; i < 10; i++)
		driver_offer(rig, VSOCK_TX, &stray, 1);
	driver_kick(rig, VSOCK_TX);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, VSOCK_TX), 0);
	for (unsigned i = 0; i < VSOCK_RESETS_MAX + 10; i++)
		guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
	guest_expect(&connection, NOTHING);
	ck_assert_uint_eq(driver_used_count(rig, VSOCK_TX), 10);
}

TEST(connections_beyond_the_limit_are_refused_or_wait)
{
	autorig struct rig *rig = live();
	struct connection dialing = from_guest(rig);
	struct vsock_dial ports;

	for (unsigned i = 0; i <= VSOCK_CONNECTIONS_MAX; i++) {
		dialing.ports.guest_port = i;
		guest_send(&dialing, VIRTIO_VSOCK_OP_REQUEST, 0);
		require((recv(rig->host_fd, &ports, sizeof(ports), 0) > 0) ==
			(i < VSOCK_CONNECTIONS_MAX));
	}
	guest_expect(&dialing, VIRTIO_VSOCK_OP_RST);

	autoconnection struct connection waiting = host_dial(rig);

	host_say(&waiting, "CONNECT 1024\n");
	guest_expect(&waiting, NOTHING);
	dialing.ports.guest_port = 0;
	guest_send(&dialing, VIRTIO_VSOCK_OP_RW, 0);
	guest_expect(&dialing, VIRTIO_VSOCK_OP_RST);
	guest_accept(&waiting);
	ck_assert_uint_eq(open_connections(rig), VSOCK_CONNECTIONS_MAX);
}

TEST(device_reset_closes_every_connection)
{
	autorig struct rig *rig = live();
	autoconnection struct connection before = host_connect(rig);

	driver_start(rig);
	expect_closed(&before);

	autoconnection struct connection after = host_connect(rig);

	expect_working(&after);
}

static void post_event_buffer(struct rig *rig)
{
	struct vring_desc buffer = driver_writable(rig, sizeof(struct virtio_vsock_event));

	memset(rig_ram(rig, buffer.addr), 0xff, buffer.len);
	driver_offer(rig, VSOCK_EVENTS, &buffer, 1);
	driver_kick(rig, VSOCK_EVENTS);
}

static void expect_transport_reset(struct rig *rig)
{
	struct vring_used_elem used = driver_wait_used(rig, VSOCK_EVENTS);
	struct virtio_vsock_event *event =
		rig_ram(rig, rig->queues[VSOCK_EVENTS].desc[used.id].addr);

	ck_assert_uint_eq(used.len, sizeof(*event));
	ck_assert_uint_eq(event->id, VIRTIO_VSOCK_EVENT_TRANSPORT_RESET);
	ck_assert_uint_gt(transport_line(rig, VSOCK_EVENTS)->raised, 0);
}

TEST(restore_resets_the_transport_before_anything_new_arrives)
{
	autorig struct rig *rig = live();
	autoconnection struct connection current = host_connect(rig);

	post_event_buffer(rig);
	post_event_buffer(rig);
	for (unsigned generation = 0; generation < 4; generation++) {
		uint32_t old_port = current.ports.host_port;

		rig_migrate(rig);
		connection_close(&current);
		current = host_dial(rig);
		host_say(&current, "CONNECT 1024\n");
		expect_transport_reset(rig);
		if (generation % 2)
			rig_migrate(rig);
		guest_expect(&current, NOTHING);
		post_event_buffer(rig);
		guest_accept(&current);
		ck_assert_uint_gt(current.ports.host_port, old_port);
		ck_assert_uint_eq(driver_used_count(rig, VSOCK_EVENTS), 0);
		expect_working(&current);
	}
}

TEST(restore_with_no_connections_waits_for_nothing)
{
	autorig struct rig *rig = live();

	post_event_buffer(rig);
	rig_migrate(rig);

	autoconnection struct connection connection = host_connect(rig);

	ck_assert_uint_eq(driver_used_count(rig, VSOCK_EVENTS), 0);
}

TEST(original_keeps_its_connections_over_a_snapshot)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	post_event_buffer(rig);

	autobuffer struct buffer saved = rig_save(rig);

	rig_resume(rig);
	expect_working(&connection);
	ck_assert_uint_eq(driver_used_count(rig, VSOCK_EVENTS), 0);
}
