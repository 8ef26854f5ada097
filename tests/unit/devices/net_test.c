#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <sys/socket.h>

#include "devices/virtio/net.h"
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

#define LARGE_RECEIVES (BIT(VIRTIO_NET_F_GUEST_TSO4) | BIT(VIRTIO_NET_F_GUEST_TSO6))
#define ONE_CHAIN (LARGE_RECEIVES | BIT(VIRTIO_NET_F_MRG_RXBUF))
#define ALL_OFFLOADS (TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN)
#define BUFFER_SIZE 1536

static uint8_t packet[80 * KIB];

static struct rig *nic(uint64_t declined)
{
	return driver_new(
		(struct rig_options){ .kind = DEVICE_NET, .declined_features = declined });
}

static void post_buffers(struct rig *rig, unsigned count, uint32_t len)
{
	for (unsigned i = 0; i < count; i++) {
		struct vring_desc room = driver_writable(rig, len);

		driver_offer(rig, NET_RX, &room, 1);
	}
	driver_kick(rig, NET_RX);
}

/* Lengths include the header, here and below. */
static void host_sends_offloaded(struct rig *rig, size_t len, uint64_t seed, uint8_t flags,
				 uint8_t gso_type)
{
	pattern_fill(packet, len, seed);
	packet[offsetof(struct virtio_net_hdr_v1, flags)] = flags;
	packet[offsetof(struct virtio_net_hdr_v1, gso_type)] = gso_type;
	require(send(rig->host_fd, packet, len, 0) == (ssize_t)len);
}

static void host_sends(struct rig *rig, size_t len, uint64_t seed)
{
	host_sends_offloaded(rig, len, seed, 0, VIRTIO_NET_HDR_GSO_NONE);
}

/* Gives the number of buffers. */
static unsigned expect_guest_receives(struct rig *rig, size_t len, uint64_t seed)
{
	struct virtio_net_hdr_v1 header = { .num_buffers = 1 };
	size_t got = 0;

	for (unsigned i = 0; i < header.num_buffers; i++) {
		require(i == 0 || driver_used_count(rig, NET_RX));

		struct vring_used_elem used = driver_wait_used(rig, NET_RX);
		struct vring_desc *desc = &rig->queues[NET_RX].desc[used.id];

		memcpy(packet + got, rig_ram(rig, desc->addr), used.len);
		memcpy(&header, packet, sizeof(header));
		require(used.len == desc->len || i + 1 == header.num_buffers);
		got += used.len;
	}
	require(got == len && pattern_matches(packet + 2, 8, seed + 2));
	require(pattern_matches(packet + NET_HEADER_SIZE, len - NET_HEADER_SIZE,
				seed + NET_HEADER_SIZE));
	return header.num_buffers;
}

static void guest_sends(struct rig *rig, size_t len, uint64_t seed)
{
	struct vring_desc data = driver_readable(rig, NULL, len);

	pattern_fill(rig_ram(rig, data.addr), len, seed);
	driver_offer(rig, NET_TX, &data, 1);
	driver_kick(rig, NET_TX);
}

static void expect_host_receives(struct rig *rig, size_t len, uint64_t seed)
{
	rig_settle(rig);
	require(recv(rig->host_fd, packet, sizeof(packet), 0) == (ssize_t)len);
	require(pattern_matches(packet, len, seed));
}

static void expect_flood_costs_nothing(struct rig *rig)
{
	rig_settle(rig);

	uint64_t turns = rig->board.loop.turns;

	while (send(rig->host_fd, packet, 100, 0) > 0)
		rig_settle(rig);
	ck_assert_uint_le(rig->board.loop.turns, turns + 1);
}

TEST(address_and_mtu_are_in_the_configuration)
{
	autorig struct rig *plain = nic(0);
	autorig struct rig *rig =
		driver_new((struct rig_options){ .kind = DEVICE_NET, .mtu = 1400 });

	ck_assert(!(plain->features & BIT(VIRTIO_NET_F_MTU)));
	ck_assert(rig->features & BIT(VIRTIO_NET_F_MTU));
	ck_assert_uint_eq(transport_read_config(rig, 0, 6), 0x070000000002);
	ck_assert_uint_eq(transport_read_config(rig, offsetof(struct virtio_net_config, mtu), 2),
			  1400);
}

TEST_EACH(offloads_follow_what_was_accepted_also_after_a_restore, 5)
{
	static const struct {
		uint64_t declined;
		unsigned offloads;
	} cases[] = {
		{ 0, ALL_OFFLOADS },
		{ BIT(VIRTIO_NET_F_GUEST_CSUM), 0 },
		{ LARGE_RECEIVES, TUN_F_CSUM },
		{ BIT(VIRTIO_NET_F_GUEST_TSO6), ALL_OFFLOADS & ~TUN_F_TSO6 },
		{ BIT(VIRTIO_NET_F_GUEST_ECN), ALL_OFFLOADS & ~TUN_F_TSO_ECN },
	};
	autorig struct rig *rig = nic(cases[variant].declined);

	ck_assert_uint_eq(rig_tap_offloads, cases[variant].offloads);
	rig_tap_offloads = UINT32_MAX;
	rig_migrate(rig);
	ck_assert_uint_eq(rig_tap_offloads, cases[variant].offloads);
	transport_write(rig, REG_STATUS, 0);
	ck_assert_uint_eq(rig_tap_offloads, 0);
}

TEST(refused_offloads_fail_activation)
{
	autorig struct rig *rig = nic(0);

	driver_negotiate(rig);
	rig_tap_refuses_offloads = true;
	driver_go_live(rig);
	ck_assert(driver_needs_reset(rig));
}

TEST_EACH(checksum_is_vouched_for_only_to_a_driver_that_accepts_it, 2)
{
	autorig struct rig *rig = nic(variant ? BIT(VIRTIO_NET_F_GUEST_CSUM) : 0);

	post_buffers(rig, 64, BUFFER_SIZE);
	host_sends_offloaded(rig, 100, 1, VIRTIO_NET_HDR_F_DATA_VALID, VIRTIO_NET_HDR_GSO_NONE);
	expect_guest_receives(rig, 100, 1);
	ck_assert_uint_eq(packet[0], variant ? 0 : VIRTIO_NET_HDR_F_DATA_VALID);
}

TEST_EACH(frame_that_needs_a_declined_offload_is_dropped, 4)
{
	static const struct {
		uint64_t declined;
		uint8_t gso_type;
	} cases[] = {
		{ BIT(VIRTIO_NET_F_GUEST_CSUM), VIRTIO_NET_HDR_GSO_NONE },
		{ BIT(VIRTIO_NET_F_GUEST_TSO4), VIRTIO_NET_HDR_GSO_TCPV4 },
		{ BIT(VIRTIO_NET_F_GUEST_TSO6), VIRTIO_NET_HDR_GSO_TCPV6 | VIRTIO_NET_HDR_GSO_ECN },
		{ 0, VIRTIO_NET_HDR_GSO_UDP },
	};
	autorig struct rig *rig = nic(cases[variant].declined);

	post_buffers(rig, 64, BUFFER_SIZE);
	host_sends_offloaded(rig, 200, 1, VIRTIO_NET_HDR_F_NEEDS_CSUM, cases[variant].gso_type);
	host_sends(rig, 100, 2);
	expect_guest_receives(rig, 100, 2);
	ck_assert_uint_eq(rig->device->counters[NET_RX_DROPPED], 1);
}

static bool reaches_guest(struct rig *rig, size_t frame_len, uint16_t protocol, uint8_t gso_type)
{
	struct virtio_net_hdr_v1 header = { gso_type ? VIRTIO_NET_HDR_F_NEEDS_CSUM : 0, gso_type };
	struct ethhdr ethernet = { .h_proto = htobe16(protocol) };
	uint16_t before = driver_used_count(rig, NET_RX);

	memcpy(mempcpy(packet, &header, sizeof(header)), &ethernet, sizeof(ethernet));
	require(send(rig->host_fd, packet, NET_HEADER_SIZE + frame_len, 0) > 0);
	rig_settle(rig);
	return driver_used_count(rig, NET_RX) != before;
}

TEST_EACH(only_a_frame_to_be_segmented_may_exceed_an_accepted_mtu, 2)
{
	bool declined = variant;
	autorig struct rig *rig = driver_new(
		(struct rig_options){ .kind = DEVICE_NET,
				      .mtu = 1400,
				      .declined_features = declined ? BIT(VIRTIO_NET_F_MTU) : 0 });

	post_buffers(rig, 128, BUFFER_SIZE);
	ck_assert(reaches_guest(rig, 1414, ETH_P_IP, VIRTIO_NET_HDR_GSO_NONE));
	ck_assert(reaches_guest(rig, 1415, ETH_P_IP, VIRTIO_NET_HDR_GSO_NONE) == declined);
	ck_assert(reaches_guest(rig, 1418, ETH_P_8021Q, VIRTIO_NET_HDR_GSO_NONE));
	ck_assert(reaches_guest(rig, 1419, ETH_P_8021Q, VIRTIO_NET_HDR_GSO_NONE) == declined);
	ck_assert(reaches_guest(rig, 9000, ETH_P_IP, VIRTIO_NET_HDR_GSO_TCPV4));
	ck_assert(reaches_guest(rig, 9000, ETH_P_IPV6,
				VIRTIO_NET_HDR_GSO_TCPV6 | VIRTIO_NET_HDR_GSO_ECN));
}

TEST(without_mergeable_buffers_a_frame_takes_one_chain)
{
	autorig struct rig *rig = nic(ONE_CHAIN);

	post_buffers(rig, 4, BUFFER_SIZE);
	host_sends(rig, BUFFER_SIZE + 1, 1);
	host_sends(rig, NET_HEADER_SIZE - 1, 2);
	host_sends(rig, BUFFER_SIZE, 3);
	ck_assert_uint_eq(expect_guest_receives(rig, BUFFER_SIZE, 3), 1);
	ck_assert_uint_eq(rig->device->counters[NET_RX_DROPPED], 2);
}

TEST(header_may_be_split_within_a_receive_chain)
{
	autorig struct rig *rig = nic(ONE_CHAIN);
	struct vring_desc parts[] = { driver_writable(rig, 11), driver_writable(rig, 2000) };
	uint8_t *first = rig_ram(rig, parts[0].addr), *second = rig_ram(rig, parts[1].addr);

	host_sends(rig, 100, 9);
	ck_assert_uint_eq(driver_exchange(rig, NET_RX, parts, 2), 100);
	ck_assert_uint_eq(first[10] | second[0] << 8, 1);
	ck_assert(pattern_matches(second + 1, 88, 9 + NET_HEADER_SIZE));
}

TEST(large_frame_is_merged_over_full_buffers)
{
	static const size_t sizes[] = { 60, BUFFER_SIZE, BUFFER_SIZE + 1, 9000,
					NET_HEADER_SIZE + NET_FRAME_MAX };
	autorig struct rig *rig = nic(0);

	post_buffers(rig, 128, BUFFER_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		host_sends(rig, sizes[i], i);
		ck_assert_uint_eq(expect_guest_receives(rig, sizes[i], i),
				  ALIGN_UP(sizes[i], BUFFER_SIZE) / BUFFER_SIZE);
	}
}

TEST(large_frame_waits_for_enough_buffers)
{
	autorig struct rig *rig = nic(0);

	post_buffers(rig, 10, BUFFER_SIZE);
	host_sends(rig, 60000, 1);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, NET_RX), 0);
	post_buffers(rig, 40, BUFFER_SIZE);
	expect_guest_receives(rig, 60000, 1);
}

TEST(receive_indexes_wrap_around)
{
	autorig struct rig *rig = nic(LARGE_RECEIVES);

	post_buffers(rig, 200, 16);
	for (unsigned i = 0; i < 1500; i++) {
		host_sends(rig, 50 * 16, i);
		post_buffers(rig, expect_guest_receives(rig, 50 * 16, i), 16);
	}
	ck_assert_uint_eq(rig->queues[NET_RX].used->idx, (uint16_t)(1500 * 50));
}

TEST_EACH(unusable_receive_buffer_stops_the_device, 2)
{
	autorig struct rig *rig = nic(0);
	struct vring_desc buffer = variant ? driver_readable(rig, NULL, BUFFER_SIZE)
					   : driver_writable(rig, NET_HEADER_SIZE - 1);

	driver_offer(rig, NET_RX, &buffer, 1);
	driver_kick(rig, NET_RX);
	rig_settle(rig);
	ck_assert(driver_needs_reset(rig));
}

TEST(held_buffers_survive_a_restore_and_are_forgotten_by_a_reset)
{
	autorig struct rig *rig = nic(LARGE_RECEIVES);

	post_buffers(rig, 2, BUFFER_SIZE);
	rig_settle(rig);
	rig_migrate(rig);
	host_sends(rig, 100, 1);
	expect_guest_receives(rig, 100, 1);
	driver_start(rig);
	host_sends(rig, 100, 2);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, NET_RX), 0);
	post_buffers(rig, 1, BUFFER_SIZE);
	expect_guest_receives(rig, 100, 2);
}

TEST(frame_of_a_bad_size_is_dropped_and_the_next_goes_through)
{
	autorig struct rig *rig = nic(0);

	guest_sends(rig, 0, 1);
	guest_sends(rig, NET_HEADER_SIZE - 1, 2);
	guest_sends(rig, NET_HEADER_SIZE + NET_FRAME_MAX + 1, 3);
	guest_sends(rig, NET_HEADER_SIZE + NET_FRAME_MAX, 4);
	expect_host_receives(rig, NET_HEADER_SIZE + NET_FRAME_MAX, 4);
	ck_assert_uint_eq(driver_used_count(rig, NET_TX), 4);
	ck_assert_uint_eq(rig->device->counters[NET_TX_DROPPED], 3);
}

TEST(full_tap_keeps_the_frame_and_needs_no_kick)
{
	autorig struct rig *rig = nic(0);

	setsockopt(rig->device_fd, SOL_SOCKET, SO_SNDBUF, &(int){ 16 * KIB }, sizeof(int));
	for (unsigned i = 0; i < 200; i++)
		guest_sends(rig, 1500, i);
	rig_settle(rig);
	ck_assert_uint_lt(driver_used_count(rig, NET_TX), 200);
	for (unsigned i = 0; i < 200; i++)
		expect_host_receives(rig, 1500, i);
	ck_assert_uint_eq(driver_used_count(rig, NET_TX), 200);
}

TEST(tap_that_has_gone_drops_frames_without_spinning)
{
	autorig struct rig *rig = nic(ONE_CHAIN);

	post_buffers(rig, 1, BUFFER_SIZE);
	rig_settle(rig);
	close_fd(&rig->host_fd);
	guest_sends(rig, 100, 1);
	rig_settle(rig);
	ck_assert_uint_eq(rig->device->counters[NET_TX_DROPPED], 1);
	ck_assert_uint_eq(driver_used_count(rig, NET_TX), 1);
}

TEST(flood_costs_nothing_before_the_driver_is_up)
{
	autorig struct rig *rig =
		rig_new((struct rig_options){ .kind = DEVICE_NET, .declined_features = ONE_CHAIN });

	host_sends(rig, 100, 1);
	expect_flood_costs_nothing(rig);
	driver_start(rig);
	post_buffers(rig, 1, BUFFER_SIZE);
	expect_guest_receives(rig, 100, 1);
}

TEST(flood_costs_nothing_without_buffers)
{
	autorig struct rig *rig = nic(LARGE_RECEIVES);

	post_buffers(rig, 1, BUFFER_SIZE);
	host_sends(rig, 100, 1);
	host_sends(rig, 100, 2);
	expect_flood_costs_nothing(rig);
	expect_guest_receives(rig, 100, 1);
	post_buffers(rig, 1, BUFFER_SIZE);
	expect_guest_receives(rig, 100, 2);
}

TEST(flood_costs_nothing_with_a_disabled_queue_of_size_zero)
{
	autorig struct rig *rig = nic(0);

	driver_negotiate(rig);
	transport_write(rig, REG_QUEUE_SELECT, NET_RX);
	transport_write(rig, REG_QUEUE_SIZE, 0);
	driver_go_live(rig);
	host_sends(rig, 100, 1);
	rig_settle(rig);
	ck_assert_uint_eq(rig->device->counters[NET_RX_DROPPED], 0);
	expect_flood_costs_nothing(rig);
}

static struct rig *limited(struct limiter_rates limits)
{
	return driver_new((struct rig_options){
		.kind = DEVICE_NET, .declined_features = ONE_CHAIN, .limits = limits });
}

TEST(flood_costs_nothing_while_throttled)
{
	autorig struct rig *rig = limited((struct limiter_rates){ .ops = { 1, UINT32_MAX } });
	struct limiter_rates none = { 0 };

	post_buffers(rig, 8, BUFFER_SIZE);
	host_sends(rig, 100, 1);
	expect_flood_costs_nothing(rig);
	ck_assert_uint_eq(driver_used_count(rig, NET_RX), 1);
	net_set_limits(rig->device, &none, &none);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, NET_RX), 8);
}

/* Or a guest could have the host read without limit, by offering a buffer that fits nothing. */
TEST(dropped_frames_count_against_the_limit)
{
	autorig struct rig *rig = limited((struct limiter_rates){ .ops = { 3, UINT32_MAX } });

	post_buffers(rig, 1, NET_HEADER_SIZE);
	for (unsigned i = 0; i < 10; i++)
		host_sends(rig, 100, i);
	rig_settle(rig);
	ck_assert_uint_eq(rig->device->counters[NET_RX_DROPPED], 3);
}

TEST(frames_larger_than_the_bucket_keep_moving_both_ways)
{
	autorig struct rig *rig = limited((struct limiter_rates){ .bytes = { 4000, 1 } });

	post_buffers(rig, 3, 64 * KIB);
	for (unsigned i = 0; i < 3; i++) {
		guest_sends(rig, 30000, i);
		host_sends(rig, 30000, i);
	}
	for (unsigned i = 0; i < 3; i++) {
		driver_wait_used(rig, NET_TX);
		expect_host_receives(rig, 30000, i);
		ck_assert_uint_eq(expect_guest_receives(rig, 30000, i), 1);
	}
}

TEST(debt_holds_back_the_next_frame)
{
	autorig struct rig *rig = limited((struct limiter_rates){ .bytes = { 1000, UINT32_MAX } });

	guest_sends(rig, 30000, 1);
	guest_sends(rig, 100, 2);
	expect_host_receives(rig, 30000, 1);
	ck_assert_uint_eq(driver_used_count(rig, NET_TX), 1);
	ck_assert_uint_gt(rig->device->counters[NET_TX_THROTTLED], 0);
}
