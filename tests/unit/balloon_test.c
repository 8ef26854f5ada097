#include "devices/balloon.h"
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
	ck_assert_uint_eq(driver_exchange(rig, BALLOON_REPORT, &range, 1), 0);
	ck_assert_uint_eq(rig->device->counters[BALLOON_FREED_BYTES], page);
}

TEST(nothing_but_a_writable_report_frees_memory)
{
	autorig struct rig *rig = balloon();
	struct vring_desc readable = driver_readable(rig, NULL, MIB);
	struct vring_desc writable = driver_writable(rig, MIB);

	driver_exchange(rig, BALLOON_REPORT, &readable, 1);
	for (unsigned queue = 0; queue < BALLOON_REPORT; queue++)
		driver_exchange(rig, queue, &writable, 1);
	ck_assert_uint_eq(rig->device->counters[BALLOON_FREED_BYTES], 0);
}
