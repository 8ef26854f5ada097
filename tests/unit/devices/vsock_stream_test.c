/* Data, credit and shutdown on an open connection. */
#include <sys/socket.h>

#include "devices/virtio/vsock_stream.h"
#include "lib/base/clock.h"
#include "tests/unit/rig/vsock_guest.h"
#include "tests/unit/test.h"

#define NOTHING VIRTIO_VSOCK_OP_INVALID

static uint8_t scratch[VSOCK_WINDOW];

static struct rig *live(void)
{
	return driver_new((struct rig_options){ .kind = DEVICE_VSOCK });
}

static size_t host_writes(int fd, size_t len, uint64_t position)
{
	pattern_fill(scratch, len, position);

	ssize_t sent = send(fd, scratch, len, MSG_NOSIGNAL);

	return MAX(sent, 0);
}

static size_t host_reads(struct connection *connection, size_t most, uint64_t position)
{
	rig_settle(connection->rig);

	ssize_t len = read(connection->fd, scratch, most);

	require(len <= 0 || pattern_matches(scratch, len, position));
	return MAX(len, 0);
}

static void guest_writes(struct connection *connection, uint32_t len)
{
	pattern_fill(scratch, len, connection->sent);
	guest_write(connection, scratch, len);
}

/* The socket takes what it can. The rest of a full window stays in the device. */
static void fill_backlog(struct connection *connection)
{
	while (guest_credit(connection)) {
		guest_writes(connection, MIN(guest_credit(connection), 50000));
		guest_send(connection, VIRTIO_VSOCK_OP_CREDIT_REQUEST, 0);
		while (guest_receive(connection, 4096).header.op)
			continue;
	}
}

static void expect_all_then_end(struct connection *connection)
{
	uint64_t got = 0;

	for (size_t len; (len = host_reads(connection, sizeof(scratch), got));)
		got += len;
	ck_assert_uint_eq(got, connection->sent);
	ck_assert_int_eq(read(connection->fd, scratch, 1), 0);
}

TEST(host_never_exceeds_the_guests_credit)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);
	uint32_t written = 0, received = 0;

	connection.window = 10000;
	guest_send(&connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
	while (received < MIB) {
		struct packet packet = guest_receive(&connection, 1 + test_random() % 6000);

		require(pattern_matches(packet.payload, packet.header.len, received));
		require(!packet.header.op || packet.header.buf_alloc == VSOCK_WINDOW);
		received += packet.header.len;
		require(received - connection.consumed <= connection.window);
		if (packet.header.op)
			continue;
		ck_assert(received == written || received - connection.consumed == 10000);
		written += host_writes(connection.fd, test_random() % 20000, written);
		connection.consumed += test_random() % (received - connection.consumed + 1);
		guest_send(&connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
	}
}

/* On a bare stream, whose counters can start just short of 4 GiB. */
TEST(credit_counters_wrap)
{
	uint32_t start = UINT32_MAX - 2500, consumed = start;
	struct vsock_stream stream = { .phase = VSOCK_OPEN, .readable = true, .sent = start };
	uint8_t buffer[4096];
	int pair[2];

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
	stream.fd = pair[0];
	stream.forwarded = stream.reported_forwarded = start;
	host_writes(pair[1], 10000, 0);
	for (unsigned round = 0; round < 5; round++, consumed += 1000) {
		struct virtio_vsock_hdr in = { .op = VIRTIO_VSOCK_OP_RW,
					       .buf_alloc = 1000,
					       .fwd_cnt = consumed };
		struct virtio_vsock_hdr out = { 0 };
		struct iovec sent = { buffer, 1000 }, room = { buffer, sizeof(buffer) };

		vsock_stream_on_packet(&stream, &in, &(struct iov_list){ &sent, 1, 1000 });
		ck_assert(vsock_stream_next_packet(&stream, &out,
						   &(struct iov_list){ &room, 1, sizeof(buffer) }));
		ck_assert_uint_eq(out.len, 1000);
		ck_assert_uint_eq(out.fwd_cnt, (uint32_t)(consumed + 1000));
		ck_assert(pattern_matches(buffer, 1000, round * 1000));
		ck_assert(!vsock_stream_has_packet(&stream));
	}
}

TEST(guest_that_claims_to_have_read_too_much_gets_no_credit)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	connection.consumed = 1;
	guest_send(&connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
	host_say(&connection, "data");
	ck_assert_uint_eq(guest_receive(&connection, 4096).header.op, NOTHING);
}

TEST(receive_indexes_wrap_around)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);
	struct vring_desc buffer = driver_writable(rig, sizeof(struct virtio_vsock_hdr) + 1);

	for (unsigned done = 0; done < 70000; done += 200) {
		host_writes(connection.fd, 200, done);
		for (unsigned i = 0; i < 200; i++)
			driver_offer(rig, VSOCK_RX, &buffer, 1);
		driver_kick(rig, VSOCK_RX);
		for (unsigned i = 0; i < 200; i++)
			require(driver_wait_used(rig, VSOCK_RX).len == buffer.len);
	}
	ck_assert_uint_eq(rig->device->counters[VSOCK_RX_BYTES], 70000);
}

TEST(header_may_be_split_within_a_receive_chain)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);
	struct vring_desc whole = driver_writable(rig, 60), parts[60];
	struct virtio_vsock_hdr *header = rig_ram(rig, whole.addr);

	for (unsigned i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i] = (struct vring_desc){ whole.addr + i, 1, whole.flags };
	host_say(&connection, "split");
	ck_assert_uint_eq(driver_exchange(rig, VSOCK_RX, parts, 60), sizeof(*header) + 5);
	ck_assert_uint_eq(header->buf_alloc, VSOCK_WINDOW);
	ck_assert_str_eq((char *)(header + 1), "split");
}

/* The guest sends only what updates that it never asked for allow. */
TEST_EACH(reader_that_pauses_gets_every_byte_once, 2)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);
	uint64_t got = 0;

	connection.window = variant ? 2048 : GUEST_WINDOW;
	while (got < (variant ? 200 * KIB : 3 * MIB)) {
		while (guest_credit(&connection)) {
			uint32_t len = 1 + test_random() % 60000;

			guest_writes(&connection, MIN(guest_credit(&connection), len));
		}

		size_t len = host_reads(&connection, 1 + test_random() % 90000, got);

		require(len);
		got += len;
		while (guest_receive(&connection, 4096).header.op)
			continue;
	}
	ck_assert_uint_eq(rig->device->counters[VSOCK_RESETS], 0);
}

TEST(guest_that_ignores_its_credit_is_reset)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	fill_backlog(&connection);
	guest_writes(&connection, 1);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
	ck_assert_uint_eq(rig->device->counters[VSOCK_CLOSED], 1);
}

TEST(all_connections_together_buffer_a_bounded_amount)
{
	autorig struct rig *rig = live();
	unsigned count = 0;

	for (; !rig->device->counters[VSOCK_RESETS]; count++) {
		struct connection connection = host_connect(rig);

		ck_assert_uint_le(count, VSOCK_BUFFERED_MAX / (VSOCK_WINDOW - 8 * KIB));
		do {
			guest_write(&connection, NULL, guest_credit(&connection));
		} while (guest_receive(&connection, 4096).header.op ==
			 VIRTIO_VSOCK_OP_CREDIT_UPDATE);
	}
	ck_assert_uint_ge(count, VSOCK_BUFFERED_MAX / VSOCK_WINDOW);
}

TEST(host_half_close_follows_its_data_and_the_guest_can_reply)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	host_say(&connection, "tail");
	shutdown(connection.fd, SHUT_WR);
	ck_assert_uint_eq(guest_expect(&connection, VIRTIO_VSOCK_OP_RW).header.len, 4);
	ck_assert_uint_eq(guest_expect(&connection, VIRTIO_VSOCK_OP_SHUTDOWN).header.flags,
			  VIRTIO_VSOCK_SHUTDOWN_SEND);
	guest_expect(&connection, NOTHING);
	guest_writes(&connection, 100);
	ck_assert_uint_eq(host_reads(&connection, 200, 0), 100);
}

TEST(end_of_file_needs_no_credit)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	connection.window = 4;
	guest_send(&connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
	host_say(&connection, "four");
	shutdown(connection.fd, SHUT_WR);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RW);
	ck_assert_uint_eq(guest_expect(&connection, VIRTIO_VSOCK_OP_SHUTDOWN).header.flags,
			  VIRTIO_VSOCK_SHUTDOWN_SEND);
}

TEST(guest_half_close_follows_its_data_and_the_host_can_reply)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);
	struct packet packet;

	fill_backlog(&connection);
	guest_send(&connection, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
	expect_all_then_end(&connection);
	host_say(&connection, "reply");
	do
		packet = guest_receive(&connection, 4096);
	while (packet.header.op == VIRTIO_VSOCK_OP_CREDIT_UPDATE);
	ck_assert_uint_eq(packet.header.op, VIRTIO_VSOCK_OP_RW);
	ck_assert_mem_eq(packet.payload, "reply", 5);
}

TEST_EACH(guest_write_then_close_loses_no_tail, 3)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	fill_backlog(&connection);
	if (variant != 0)
		guest_send(&connection, VIRTIO_VSOCK_OP_SHUTDOWN, SHUTDOWN_BOTH);
	if (variant != 1)
		guest_send(&connection, VIRTIO_VSOCK_OP_RST, 0);
	expect_all_then_end(&connection);
	while (guest_receive(&connection, 4096).header.op)
		continue;
	ck_assert_uint_eq(rig->device->counters[VSOCK_CLOSED], 1);
}

TEST_EACH(host_write_then_close_loses_no_tail_while_the_guest_has_no_buffers, 2)
{
	autorig struct rig *rig = live();
	struct connection connection = host_connect(rig);
	size_t written = host_writes(connection.fd, 100000, 0), got = 0;

	/* Closing with bytes unread is an error on the socket, rather than a plain end. */
	if (variant)
		guest_writes(&connection, 10);
	connection_close(&connection);
	rig_settle(rig);
	guest_writes(&connection, 10);
	while (got < written) {
		struct packet packet = guest_expect(&connection, VIRTIO_VSOCK_OP_RW);

		ck_assert(pattern_matches(packet.payload, packet.header.len, got));
		got += packet.header.len;
	}

	struct packet last = guest_receive(&connection, 4096);

	ck_assert(last.header.op == VIRTIO_VSOCK_OP_RST || last.header.flags == SHUTDOWN_BOTH);
	ck_assert_uint_eq(rig->device->counters[VSOCK_CLOSED], 1);
}

TEST(peer_that_vanishes_mid_transfer_frees_the_connection)
{
	autorig struct rig *rig = live();
	struct connection connection = host_connect(rig);

	fill_backlog(&connection);
	connection_close(&connection);
	while (guest_receive(&connection, 4096).header.op)
		continue;
	ck_assert_uint_eq(rig->device->counters[VSOCK_CLOSED], 1);
	guest_writes(&connection, 10);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
}

TEST(data_after_the_guests_own_shutdown_resets_the_connection)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	guest_send(&connection, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
	guest_writes(&connection, 10);
	guest_expect(&connection, VIRTIO_VSOCK_OP_RST);
	ck_assert_int_eq(read(connection.fd, scratch, 10), 0);
}

TEST(guest_that_stops_reading_fails_the_hosts_writes)
{
	autorig struct rig *rig = live();
	autoconnection struct connection connection = host_connect(rig);

	guest_send(&connection, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_RCV);
	ck_assert_int_lt(send(connection.fd, "x", 1, MSG_NOSIGNAL), 0);
	guest_writes(&connection, 10);
	ck_assert_uint_eq(host_reads(&connection, 20, 0), 10);
}

TEST(busy_connection_does_not_starve_another)
{
	autorig struct rig *rig = live();
	autoconnection struct connection busy = host_connect(rig), quiet = host_connect(rig);

	host_writes(busy.fd, 100000, 0);
	rig_settle(rig);
	host_say(&quiet, "me too");

	uint32_t first = guest_expect(&busy, VIRTIO_VSOCK_OP_RW).header.src_port;

	ck_assert_uint_ne(guest_expect(&busy, VIRTIO_VSOCK_OP_RW).header.src_port, first);
}

#define BUCKET 4000

/* Its buckets never refill. */
static struct rig *limited_on(uint32_t port)
{
	return driver_new((struct rig_options){ .kind = DEVICE_VSOCK,
						.limited_port = port,
						.limits.bytes = { BUCKET, UINT32_MAX } });
}

static void lift_limits(struct rig *rig)
{
	limiter_set(&rig->vsock_rx, &(struct limiter_rates){ 0 });
	limiter_set(&rig->vsock_tx, &(struct limiter_rates){ 0 });
	virtio_schedule(rig->device);
}

static uint32_t guest_reads_all(struct connection *connection, uint32_t position)
{
	for (struct packet packet; (packet = guest_receive(connection, 4096)).header.op;) {
		require(pattern_matches(packet.payload, packet.header.len, position));
		position += packet.header.len;
	}
	return position;
}

TEST_EACH(only_the_limited_port_draws_on_the_limiters, 2)
{
	autorig struct rig *rig = limited_on(GUEST_PORT + variant);
	autoconnection struct connection connection = host_connect(rig);
	uint32_t passing = variant ? 30000 : BUCKET;

	host_writes(connection.fd, 30000, 0);
	ck_assert_uint_eq(guest_reads_all(&connection, 0), passing);
	guest_writes(&connection, 30000);
	ck_assert_uint_eq(host_reads(&connection, sizeof(scratch), 0), passing);

	lift_limits(rig);
	ck_assert_uint_eq(guest_reads_all(&connection, passing), 30000);
	ck_assert_uint_eq(host_reads(&connection, sizeof(scratch), passing), 30000 - passing);
}

TEST(what_a_limit_holds_back_outlives_the_guests_close)
{
	autorig struct rig *rig = limited_on(GUEST_PORT);
	autoconnection struct connection connection = host_connect(rig);

	guest_writes(&connection, 30000);
	guest_send(&connection, VIRTIO_VSOCK_OP_RST, 0);
	lift_limits(rig);
	expect_all_then_end(&connection);
}

TEST(a_neighbour_that_keeps_the_bucket_in_debt_starves_no_stream)
{
	autorig struct rig *rig =
		driver_new((struct rig_options){ .kind = DEVICE_VSOCK,
						 .limited_port = GUEST_PORT,
						 .limits.bytes = { BUCKET, 100 } });
	autoconnection struct connection connection = host_connect(rig);
	uint64_t deadline = clock_deadline(RIG_PATIENCE_MS);

	limiter_charge(&rig->vsock_tx, 2 * BUCKET);
	guest_writes(&connection, 100);
	rig_settle(rig);
	limiter_charge(&rig->vsock_tx, UINT32_MAX);
	while (!host_reads(&connection, sizeof(scratch), 0)) {
		ck_assert(clock_ms_until(deadline));
		rig_turn(rig, deadline);
	}
}
