#include "devices/virtio/balloon.h"
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

static struct rig *balloon(void)
{
	return driver_new((struct rig_options){ .kind = DEVICE_BALLOON });
}

TEST(only_whole_pages_of_a_report_are_freed)
{
	autorig struct rig *rig = balloon();
	uint32_t page = getpagesize();
	struct vring_desc range = driver_writable(rig, 4 * page);

	range.addr = ALIGN_UP(range.addr, page) + 1;
	range.len = 3 * page - 2;
	ck_assert_uint_eq(driver_exchange(rig, BALLOON_OPTIONAL, &range, 1), 0);
	ck_assert_uint_eq(rig->device->counters[BALLOON_FREED_BYTES], page);
}

TEST(nothing_but_a_writable_report_frees_memory)
{
	autorig struct rig *rig = balloon();
	struct vring_desc readable = driver_readable(rig, NULL, MIB);
	struct vring_desc writable = driver_writable(rig, MIB);

	driver_exchange(rig, BALLOON_OPTIONAL, &readable, 1);
	for (unsigned queue = 0; queue < BALLOON_OPTIONAL; queue++)
		driver_exchange(rig, queue, &writable, 1);
	ck_assert_uint_eq(rig->device->counters[BALLOON_FREED_BYTES], 0);
}

static uint64_t freed_by(struct rig *rig, const uint32_t *pages, unsigned count)
{
	struct vring_desc list = driver_readable(rig, pages, count * sizeof(*pages));
	uint64_t before = rig->device->counters[BALLOON_FREED_BYTES];

	driver_exchange(rig, BALLOON_INFLATE, &list, 1);
	return rig->device->counters[BALLOON_FREED_BYTES] - before;
}

TEST(inflating_frees_the_named_pages_of_ram_in_any_order)
{
	autorig struct rig *rig = balloon();
	uint32_t up[32], down[32], first = 16 * MIB / BALLOON_PAGE_SIZE;

	for (unsigned i = 0; i < 32; i++)
		down[31 - i] = up[i] = first + i;
	ck_assert_uint_eq(freed_by(rig, up, 32), 32ul * BALLOON_PAGE_SIZE);
	ck_assert_uint_eq(freed_by(rig, down, 32), 32ul * BALLOON_PAGE_SIZE);
	ck_assert_uint_eq(freed_by(rig, (uint32_t[]){ UINT32_MAX, RIG_RAM_SIZE / 4096 }, 2), 0);
}

TEST(a_new_target_is_announced_and_the_size_survives_a_restore)
{
	autorig struct rig *rig = balloon();

	loop_lock(&rig->board.loop);
	balloon_update(rig->device, &(struct balloon_config){ .target_pages = 77 });
	loop_unlock(&rig->board.loop);
	ck_assert_uint_eq(transport_line(rig, VIRTIO_CONFIG_CHANGED)->raised, 1);
	ck_assert_uint_eq(transport_read_config(rig, 0, 4), 77);
	transport_write_config(rig, 4, 4, 70);
	rig_migrate(rig);
	ck_assert_uint_eq(balloon_status(rig->device).actual_pages, 70);
}

TEST(statistics_are_read_at_once_and_asked_for_again_after_the_interval)
{
	autorig struct rig *rig = driver_new(
		(struct rig_options){ .kind = DEVICE_BALLOON, .statistics_interval_s = 1 });
	const struct virtio_balloon_stat items[] = { { 999, 1 }, { VIRTIO_BALLOON_S_MEMFREE, 42 } };
	struct vring_desc buffer = driver_readable(rig, items, sizeof(items));

	driver_offer(rig, BALLOON_OPTIONAL, &buffer, 1);
	driver_kick(rig, BALLOON_OPTIONAL);
	rig_settle(rig);
	ck_assert_uint_eq(balloon_status(rig->device).known, BIT(VIRTIO_BALLOON_S_MEMFREE));
	ck_assert_uint_eq(balloon_status(rig->device).statistics[VIRTIO_BALLOON_S_MEMFREE], 42);
	driver_wait_used(rig, BALLOON_OPTIONAL);
	driver_check_works(rig);
}
