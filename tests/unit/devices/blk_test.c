#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "devices/virtio/blk.h"
#include "lib/base/alloc.h"
#include "lib/base/fdio.h"
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

#define SECTORS (RIG_DISK_SIZE / BLK_SECTOR)
#define UNANSWERED 0xee
#define NO_DATA ((struct vring_desc){ 0 })

static uint8_t disk_image[RIG_DISK_SIZE] __attribute__((aligned(4096)));

static struct rig *disk(struct rig_options options)
{
	struct rig *rig = driver_new(options);

	pattern_fill(disk_image, 256 * KIB, 0);
	require(pwrite_full(rig->device_fd, disk_image, 256 * KIB, 0) == 0);
	return rig;
}

static struct rig *plain_disk(void)
{
	return disk((struct rig_options){ 0 });
}

static const uint8_t *contents(struct rig *rig)
{
	require(pread_full(rig->device_fd, disk_image, RIG_DISK_SIZE, 0) == 0);
	return disk_image;
}

static void expect_unchanged(struct rig *rig)
{
	ck_assert_int_eq(file_size(rig->device_fd), RIG_DISK_SIZE);
	ck_assert(pattern_matches(contents(rig), 256 * KIB, 0));
	ck_assert(all_bytes_are(disk_image + 256 * KIB, RIG_DISK_SIZE - 256 * KIB, 0));
}

static struct vring_desc header(struct rig *rig, uint32_t type, uint64_t sector)
{
	struct virtio_blk_outhdr fields = { .type = type, .sector = sector };

	return driver_readable(rig, &fields, sizeof(fields));
}

static struct vring_desc filled(struct rig *rig, uint32_t len, uint64_t position)
{
	struct vring_desc data = driver_readable(rig, NULL, len);

	pattern_fill(rig_ram(rig, data.addr), len, position);
	return data;
}

/* Gives the place of the status. Each request takes one descriptor of the queue. */
static uint8_t *offer(struct rig *rig, unsigned queue, uint32_t type, uint64_t sector,
		      struct vring_desc data)
{
	struct vring_desc parts[] = { header(rig, type, sector), data, driver_writable(rig, 1) };
	struct vring_desc table = driver_indirect(rig, parts, 3);
	uint8_t *status = rig_ram(rig, parts[2].addr);

	*status = UNANSWERED;
	driver_offer(rig, queue, &table, 1);
	driver_kick(rig, queue);
	return status;
}

static uint8_t request(struct rig *rig, uint32_t type, uint64_t sector, struct vring_desc data)
{
	uint8_t *status = offer(rig, 0, type, sector, data);
	uint32_t written = driver_wait_used(rig, 0).len;
	uint32_t room = data.flags & VRING_DESC_F_WRITE ? data.len : 0;

	if (*status == VIRTIO_BLK_S_OK && type != VIRTIO_BLK_T_GET_ID)
		require(written == room + 1);
	return *status;
}

static struct vring_desc range(struct rig *rig, uint64_t sector, uint32_t count, uint32_t flags)
{
	struct virtio_blk_discard_write_zeroes fields = { sector, count, flags };

	return driver_readable(rig, &fields, sizeof(fields));
}

/* Lets the device take the requests, and shows what it is about to ask of the kernel. */
static struct io_uring_sqe next_operation(struct rig *rig)
{
	struct io_uring_sqe sqe = { 0 };

	rig_turn(rig, 0);

	struct loop_op *op = STAILQ_FIRST(&rig->board.loop.waiting_ops);

	require(op);
	op->prepare(op, &sqe);
	return sqe;
}

TEST(what_is_written_reaches_the_file_and_reads_back)
{
	autorig struct rig *rig = plain_disk();
	struct vring_desc room = driver_writable(rig, 8192);

	ck_assert_uint_eq(transport_read_config(rig, 0, 8), SECTORS);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, SECTORS - 16, filled(rig, 8192, 5)), 0);
	ck_assert(pattern_matches(contents(rig) + RIG_DISK_SIZE - 8192, 8192, 5));
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, SECTORS - 16, room), 0);
	ck_assert(pattern_matches(rig_ram(rig, room.addr), 8192, 5));
	ck_assert_uint_eq(rig->device->counters[BLK_WRITE_BYTES], 8192);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, 0, NO_DATA), 0);
}

TEST(a_replaced_disk_is_announced_and_takes_the_requests)
{
	autorig struct rig *rig = plain_disk();
	autoclose int larger = rig_temporary_file();
	struct error err;
	char written[512];

	require(ftruncate(larger, 2 * RIG_DISK_SIZE) == 0);
	rig_pause(rig);
	ck_assert_int_eq(blk_replace_disk(rig->device, larger, file_size(larger), &err), 0);
	ck_assert_uint_eq(transport_line(rig, VIRTIO_CONFIG_CHANGED)->raised, 1);
	rig_resume(rig);
	ck_assert_uint_eq(transport_read_config(rig, 0, 8), 2 * SECTORS);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, SECTORS, filled(rig, 512, 5)), 0);
	ck_assert_int_eq(pread(larger, written, 512, RIG_DISK_SIZE), 512);
	ck_assert(pattern_matches(written, 512, 5));
}

TEST(request_may_be_cut_anywhere)
{
	autorig struct rig *rig = plain_disk();

	for (uint32_t cut = 1; cut < 16 + 1024; cut += cut < 20 ? 1 : 97) {
		struct vring_desc all = driver_readable(rig, NULL, 16 + 1024);
		struct vring_desc room = driver_writable(rig, 1024 + 1);
		struct virtio_blk_outhdr *fields = rig_ram(rig, all.addr);
		struct vring_desc write[] = { { all.addr, cut },
					      { all.addr + cut, all.len - cut },
					      driver_writable(rig, 1) };
		struct vring_desc read[] = { { all.addr, 16 },
					     { room.addr, cut % 1024, room.flags },
					     { room.addr + cut % 1024, 1025 - cut % 1024,
					       room.flags } };

		*fields = (struct virtio_blk_outhdr){ .type = VIRTIO_BLK_T_OUT, .sector = 9 };
		pattern_fill(fields + 1, 1024, cut);
		ck_assert_uint_eq(driver_exchange(rig, 0, write, 3), 1);
		fields->type = VIRTIO_BLK_T_IN;
		ck_assert_uint_eq(driver_exchange(rig, 0, read, 3), 1025);
		ck_assert(pattern_matches(rig_ram(rig, room.addr), 1024, cut));
	}
}

TEST(short_read_is_an_error)
{
	autorig struct rig *rig = plain_disk();

	ck_assert_int_eq(ftruncate(rig->device_fd, 1024), 0);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, 0, driver_writable(rig, 4096)),
			  VIRTIO_BLK_S_IOERR);
}

TEST(short_write_is_an_error)
{
	autorig struct rig *rig = plain_disk();
	struct rlimit usual;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB + 512, usual.rlim_max });

	uint8_t status = request(rig, VIRTIO_BLK_T_OUT, MIB / BLK_SECTOR, filled(rig, 4096, 0));

	setrlimit(RLIMIT_FSIZE, &usual);
	ck_assert_uint_eq(status, VIRTIO_BLK_S_IOERR);
	ck_assert(pattern_matches(contents(rig) + MIB, 512, 0));
}

TEST(request_past_the_capacity_is_refused)
{
	static const uint64_t sectors[] = { SECTORS - 1, SECTORS, BIT(55), UINT64_MAX - 1,
					    UINT64_MAX };
	autorig struct rig *rig = plain_disk();

	for (size_t i = 0; i < ARRAY_SIZE(sectors); i++) {
		uint64_t at = sectors[i];

		ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, at, filled(rig, 1024, 1)), 1);
		ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, at, driver_writable(rig, 1024)), 1);
		ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, range(rig, at, 2, 0)), 1);
	}
	expect_unchanged(rig);
}

TEST(part_of_a_sector_is_refused)
{
	autorig struct rig *rig = plain_disk();

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, 0, filled(rig, 513, 1)), 1);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, 0, driver_writable(rig, 511)), 1);
	expect_unchanged(rig);
}

TEST(data_in_the_wrong_direction_is_refused)
{
	autorig struct rig *rig = plain_disk();
	struct vring_desc readable = filled(rig, 512, 1);

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, 0, readable), 1);
	ck_assert(pattern_matches(rig_ram(rig, readable.addr), 512, 1));
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, 0, driver_writable(rig, 512)), 1);
	expect_unchanged(rig);
}

TEST(read_only_disk_refuses_changes_even_if_the_driver_declined_the_feature)
{
	autorig struct rig *rig = disk((struct rig_options){
		.read_only = true, .declined_features = BIT(VIRTIO_BLK_F_RO) });

	ck_assert(driver_offered_features(rig) & BIT(VIRTIO_BLK_F_RO));
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, 0, filled(rig, 512, 1)), 1);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, range(rig, 0, 8, 0)), 1);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_WRITE_ZEROES, 0, range(rig, 0, 8, 0)), 1);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_FLUSH, 0, NO_DATA), VIRTIO_BLK_S_OK);
	expect_unchanged(rig);
}

TEST(unknown_request_is_unsupported)
{
	autorig struct rig *rig = plain_disk();

	ck_assert_uint_eq(request(rig, 99, 0, NO_DATA), VIRTIO_BLK_S_UNSUPP);
}

TEST(short_header_is_refused)
{
	autorig struct rig *rig = plain_disk();
	struct vring_desc parts[] = { driver_readable(rig, NULL, 15), driver_writable(rig, 1) };

	driver_exchange(rig, 0, parts, 2);
	ck_assert_uint_eq(*(uint8_t *)rig_ram(rig, parts[1].addr), VIRTIO_BLK_S_IOERR);
}

TEST(request_without_a_status_stops_the_device)
{
	autorig struct rig *rig = plain_disk();
	struct vring_desc parts[] = { header(rig, VIRTIO_BLK_T_OUT, 0), filled(rig, 512, 1) };

	driver_offer(rig, 0, parts, 2);
	driver_kick(rig, 0);
	rig_settle(rig);
	ck_assert(driver_needs_reset(rig));
	expect_unchanged(rig);
}

TEST(serial_is_cut_to_the_buffer)
{
	autorig struct rig *rig = plain_disk();
	struct vring_desc large = driver_writable(rig, 64), small = driver_writable(rig, 4);

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_GET_ID, 0, large), 0);
	ck_assert_str_eq(rig_ram(rig, large.addr), RIG_SERIAL);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_GET_ID, 0, small), 0);
	ck_assert_str_eq(rig_ram(rig, small.addr), "test");
}

static uint32_t used_length(struct rig *rig, uint32_t type, uint64_t sector, struct vring_desc data)
{
	offer(rig, 0, type, sector, data);
	return driver_wait_used(rig, 0).len;
}

TEST(used_length_ends_at_the_first_byte_that_was_not_written)
{
	autorig struct rig *rig = plain_disk();

	ck_assert_uint_eq(used_length(rig, VIRTIO_BLK_T_IN, SECTORS, driver_writable(rig, 512)), 0);
	ck_assert_uint_eq(used_length(rig, VIRTIO_BLK_T_OUT, SECTORS, filled(rig, 512, 0)), 1);
	ck_assert_uint_eq(used_length(rig, VIRTIO_BLK_T_GET_ID, 0, driver_writable(rig, 64)), 20);
	ck_assert_uint_eq(used_length(rig, VIRTIO_BLK_T_GET_ID, 0, driver_writable(rig, 20)), 21);
}

TEST(discard_frees_the_blocks)
{
	autorig struct rig *rig = plain_disk();

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, range(rig, 128, 128, 0)), 0);
	ck_assert_int_eq(lseek(rig->device_fd, 0, SEEK_HOLE), 64 * KIB);
	ck_assert_int_eq(lseek(rig->device_fd, 64 * KIB, SEEK_DATA), 128 * KIB);
}

static struct rig *full_disk(void)
{
	struct rig *rig = disk((struct rig_options){ .disk_queues = 2 });

	memset(disk_image, 0xff, RIG_DISK_SIZE);
	require(pwrite_full(rig->device_fd, disk_image, RIG_DISK_SIZE, 0) == 0);
	return rig;
}

static size_t cleared_bytes(struct rig *rig)
{
	const uint8_t *bytes = contents(rig);
	size_t cleared = 0;

	for (size_t at = 0; at < RIG_DISK_SIZE; at += BLK_SECTOR)
		cleared += bytes[at] ? 0 : BLK_SECTOR;
	return cleared;
}

TEST_EACH(one_turn_clears_one_step_however_much_is_asked, 2)
{
	autorig struct rig *rig = full_disk();
	uint32_t type = variant ? VIRTIO_BLK_T_DISCARD : VIRTIO_BLK_T_WRITE_ZEROES;
	uint8_t *first = offer(rig, 0, type, 0, range(rig, 1, SECTORS / 2 - 1, 0));
	uint8_t *second = offer(rig, 1, type, 0, range(rig, SECTORS / 2, SECTORS / 2 - 1, 0));
	size_t cleared = 0;

	for (unsigned turns = 0; *first == UNANSWERED || *second == UNANSWERED; turns++) {
		size_t before = cleared;

		ck_assert_uint_lt(turns, 32);
		rig_turn(rig, 0);
		cleared = cleared_bytes(rig);
		ck_assert_uint_le(cleared - before, MIB);
	}
	ck_assert(*first == VIRTIO_BLK_S_OK && *second == VIRTIO_BLK_S_OK);
	ck_assert_uint_eq(cleared, RIG_DISK_SIZE - 2 * BLK_SECTOR);
	ck_assert(disk_image[BLK_SECTOR - 1] && disk_image[RIG_DISK_SIZE - BLK_SECTOR]);
}

TEST(steps_of_an_unaligned_discard_leave_no_block_between_them)
{
	autorig struct rig *rig = full_disk();

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, range(rig, 1, SECTORS - 1, 0)), 0);
	ck_assert_int_lt(lseek(rig->device_fd, 64 * KIB, SEEK_DATA), 0);
}

/* Leaves one request half done, and another waiting in the queue. */
static void start_clearing(struct rig *rig)
{
	for (unsigned half = 0; half < 2; half++)
		offer(rig, 0, VIRTIO_BLK_T_WRITE_ZEROES, 0,
		      range(rig, half * SECTORS / 2, SECTORS / 2, 0));
	rig_turn(rig, 0);
	rig_turn(rig, 0);
	ck_assert_uint_eq(cleared_bytes(rig), BLK_CLEAR_STEP);
	ck_assert(!virtio_is_idle(rig->device));
}

TEST(snapshot_finishes_the_clearing_that_has_begun_and_leaves_the_rest)
{
	autorig struct rig *rig = full_disk();

	start_clearing(rig);
	rig_migrate(rig);
	ck_assert_uint_eq(driver_used_count(rig, 0), 1);
	ck_assert_uint_eq(cleared_bytes(rig), RIG_DISK_SIZE / 2);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, 0), 2);
	ck_assert_uint_eq(cleared_bytes(rig), RIG_DISK_SIZE);
}

TEST(reset_ends_only_when_the_clearing_has)
{
	autorig struct rig *rig = full_disk();

	start_clearing(rig);
	transport_write(rig, REG_STATUS, 0);
	ck_assert_uint_eq(transport_read(rig, REG_STATUS), STATUS_LIVE);
	driver_start(rig);
	driver_check_works(rig);
	ck_assert_uint_eq(cleared_bytes(rig), RIG_DISK_SIZE / 2);
}

TEST(changes_are_what_was_written_or_cleared_since_the_last_look)
{
	autorig struct rig *rig = plain_disk();
	autofree struct change_map *first = blk_take_changes(rig->device);
	struct disk_range all = { 0 };

	ck_assert(change_map_next(first, RIG_DISK_SIZE, &all) && all.len == RIG_DISK_SIZE);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, 0, driver_writable(rig, 512)), 0);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, 255, filled(rig, 1024, 0)), 0);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, range(rig, 512, 8, 0)), 0);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_WRITE_ZEROES, 0, range(rig, 768, 1, 0)), 0);

	autofree struct change_map *second = blk_take_changes(rig->device),
				   *third = blk_take_changes(rig->device);

	ck_assert_uint_eq(second->piece_size, 128 * BLK_SECTOR);
	ck_assert_uint_eq(second->bits[0], BIT(1) | BIT(2) | BIT(4) | BIT(6));
	ck_assert(all_bytes_are(third->bits, sizeof(third->bits), 0));
}

TEST_EACH(write_zeroes_clears_exactly_its_range, 2)
{
	autorig struct rig *rig = plain_disk();

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_WRITE_ZEROES, 0, range(rig, 3, 20, variant)),
			  0);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_WRITE_ZEROES, 0, range(rig, 0, 0, variant)), 0);
	ck_assert(pattern_matches(contents(rig), 3 * 512, 0));
	ck_assert(all_bytes_are(disk_image + 3 * 512, 20 * 512, 0));
	ck_assert(pattern_matches(disk_image + 23 * 512, 4096, 23 * 512));
}

TEST(malformed_range_is_refused)
{
	autorig struct rig *rig = plain_disk();

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, range(rig, 0, 8, 1)), 2);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_WRITE_ZEROES, 0, range(rig, 0, 8, 2)), 2);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, range(rig, 0, UINT32_MAX, 0)), 1);
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_DISCARD, 0, filled(rig, 32, 0)), 1);
	expect_unchanged(rig);
}

TEST(unknown_flag_is_unsupported_on_a_read_only_disk_too)
{
	autorig struct rig *rig = disk((struct rig_options){ .read_only = true });

	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_WRITE_ZEROES, 0, range(rig, 0, 8, 2)),
			  VIRTIO_BLK_S_UNSUPP);
}

TEST(flush_is_acknowledged_only_after_a_sync)
{
	autorig struct rig *rig = plain_disk();
	uint8_t *status = offer(rig, 0, VIRTIO_BLK_T_FLUSH, 0, NO_DATA);

	ck_assert_uint_eq(next_operation(rig).opcode, IORING_OP_FSYNC);
	ck_assert_uint_eq(*status, UNANSWERED);
	driver_wait_used(rig, 0);
	ck_assert_uint_eq(*status, VIRTIO_BLK_S_OK);
}

TEST_EACH(writes_are_durable_only_if_flush_was_offered_and_declined, 3)
{
	bool declined = variant == 1;
	autorig struct rig *rig = disk(
		(struct rig_options){ .declined_features = declined ? BIT(VIRTIO_BLK_F_FLUSH) : 0,
				      .no_flush = variant == 2 });
	uint8_t *status = offer(rig, 0, VIRTIO_BLK_T_OUT, 0, filled(rig, 512, 1));

	ck_assert_int_eq(next_operation(rig).rw_flags, declined ? RWF_DSYNC : 0);
	ck_assert_uint_eq(*status, UNANSWERED);
}

TEST(write_zeroes_is_synced_if_flush_was_declined)
{
	autorig struct rig *rig =
		disk((struct rig_options){ .declined_features = BIT(VIRTIO_BLK_F_FLUSH) });

	offer(rig, 0, VIRTIO_BLK_T_WRITE_ZEROES, 0, range(rig, 0, 8, 0));
	rig_turn(rig, 0);
	ck_assert_uint_eq(next_operation(rig).opcode, IORING_OP_FSYNC);
}

TEST_EACH(direct_disk_takes_any_buffer, 2)
{
	autorig struct rig *rig = disk((struct rig_options){ .direct = true });
	uint32_t len = 100 * KIB;
	struct vring_desc data = filled(rig, len + 1, 0), room = driver_writable(rig, len + 1);

	data = (struct vring_desc){ data.addr + variant, len, data.flags };
	room = (struct vring_desc){ room.addr + variant, len, room.flags };
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_OUT, 8, data), 0);
	ck_assert(pattern_matches(contents(rig) + 4096, len, variant));
	ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, 8, room), 0);
	ck_assert(pattern_matches(rig_ram(rig, room.addr), len, variant));
}

TEST(full_queues_pass_through_a_tiny_ring_without_another_kick)
{
	autorig struct rig *rig = disk((struct rig_options){ .ring_entries = 2, .disk_queues = 4 });

	for (unsigned i = 0; i < 4 * VIRTQ_SIZE_MAX; i++)
		offer(rig, i % 4, VIRTIO_BLK_T_OUT, i, filled(rig, 512, 7 + i * 512));
	rig_settle(rig);
	for (unsigned queue = 0; queue < 4; queue++)
		ck_assert_uint_eq(driver_used_count(rig, queue), VIRTQ_SIZE_MAX);
	ck_assert(pattern_matches(contents(rig), 4 * VIRTQ_SIZE_MAX * 512, 7));
}

TEST(head_that_is_in_flight_is_refused)
{
	autorig struct rig *rig = plain_disk();
	uint8_t *status = offer(rig, 0, VIRTIO_BLK_T_IN, 0, driver_writable(rig, 512));

	driver_offer_head(rig, 0, 0);
	rig_settle(rig);
	ck_assert(driver_needs_reset(rig));
	ck_assert_uint_eq(*status, VIRTIO_BLK_S_OK);
	ck_assert_uint_eq(driver_used_count(rig, 0), 1);
}

static void start_writes(struct rig *rig, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		offer(rig, 0, VIRTIO_BLK_T_OUT, i * 8, filled(rig, 4096, 3 + i * 4096));
	rig_turn(rig, 0);
	ck_assert_uint_eq(rig->device->in_flight, MIN(count, VIRTIO_BUDGET));
}

TEST(reset_ends_only_when_nothing_is_in_flight)
{
	autorig struct rig *rig = plain_disk();

	start_writes(rig, 32);
	transport_write(rig, REG_STATUS, 0);
	transport_write(rig, REG_STATUS, VIRTIO_CONFIG_S_ACKNOWLEDGE);
	ck_assert_uint_eq(transport_read(rig, REG_STATUS), STATUS_LIVE);
	rig_settle(rig);
	ck_assert_uint_eq(transport_read(rig, REG_STATUS), 0);
	ck_assert_uint_eq(transport_line(rig, 0)->raised, 0);
	driver_start(rig);
	driver_check_works(rig);
}

TEST(snapshot_under_load_loses_and_repeats_nothing)
{
	autorig struct rig *rig = plain_disk();

	start_writes(rig, 200);
	ck_assert(!virtio_is_idle(rig->device));
	rig_migrate(rig);
	ck_assert_uint_eq(driver_used_count(rig, 0), VIRTIO_BUDGET);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, 0), 200);
	ck_assert(pattern_matches(contents(rig), 200 * 4096, 3));
}

TEST(limit_is_shared_between_queues_and_can_be_lifted)
{
	autorig struct rig *rig =
		disk((struct rig_options){ .disk_queues = 2, .limits.ops = { 10, UINT32_MAX } });

	for (unsigned i = 0; i < 40; i++)
		offer(rig, i / 20, VIRTIO_BLK_T_IN, 0, driver_writable(rig, 512));
	rig_settle(rig);
	rig_migrate(rig);
	rig_settle(rig);
	/* Time has earned a fraction of a token at most, which starts nothing. */
	ck_assert_uint_eq(driver_used_count(rig, 0), 5);
	ck_assert_uint_eq(driver_used_count(rig, 1), 5);
	blk_set_limits(rig->device, &(struct limiter_rates){ 0 });
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, 0) + driver_used_count(rig, 1), 40);
}

TEST(request_larger_than_the_bucket_passes_and_the_next_follows)
{
	autorig struct rig *rig = disk((struct rig_options){ .limits.bytes = { 4096, 1 } });

	for (unsigned i = 0; i < 3; i++)
		ck_assert_uint_eq(request(rig, VIRTIO_BLK_T_IN, 0, driver_writable(rig, 64 * KIB)),
				  0);
}

TEST(socket_is_refused_as_a_disk)
{
	autorig struct rig *rig = rig_new((struct rig_options){ .kind = DEVICE_NET });
	struct error err;

	ck_assert_ptr_null(blk_create(&rig->board, &(struct blk_config){ rig->host_fd }, &err));
	assert_contains(err.text, "regular file");
}
