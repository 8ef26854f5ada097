#include "devices/virtio/rng.h"
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

TEST(long_buffer_is_filled_only_up_to_the_cap)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_RNG });
	struct vring_desc parts[] = { driver_writable(rig, 32), driver_writable(rig, MIB) };
	uint8_t *first = rig_ram(rig, parts[0].addr), *second = rig_ram(rig, parts[1].addr);

	ck_assert_uint_eq(driver_exchange(rig, 0, parts, 2), RNG_REQUEST_MAX);
	ck_assert_mem_ne(first, second, 32);
	ck_assert(!all_bytes_are(second + RNG_REQUEST_MAX - 64, 32, 0));
	ck_assert(all_bytes_are(second + RNG_REQUEST_MAX - 32, MIB - RNG_REQUEST_MAX, 0));
}

TEST(readable_buffer_gets_nothing)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_RNG });
	struct vring_desc buffer = driver_readable(rig, NULL, 64);

	ck_assert_uint_eq(driver_exchange(rig, 0, &buffer, 1), 0);
	ck_assert(all_bytes_are(rig_ram(rig, buffer.addr), 64, 0));
}

TEST(limit_holds_requests_back)
{
	autorig struct rig *rig = driver_new(
		(struct rig_options){ .kind = DEVICE_RNG, .limits.bytes = { 100, UINT32_MAX } });
	struct vring_desc buffer = driver_writable(rig, 64);

	for (unsigned i = 0; i < 5; i++)
		driver_offer(rig, 0, &buffer, 1);
	driver_kick(rig, 0);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, 0), 2);
}
