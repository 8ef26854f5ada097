/* What only the MMIO transport has. The devices' own tests run on it too. */
#include <linux/virtio_ids.h>
#include <linux/virtio_mmio.h>

#include "tests/unit/rig/driver.h"
#include "tests/unit/rig/transport_mmio.h"
#include "tests/unit/test.h"

static struct rig *live(void)
{
	transport_in_use = &transport_mmio;
	return driver_new((struct rig_options){ .kind = DEVICE_RNG });
}

TEST(the_registers_name_the_device_and_its_queues)
{
	autorig struct rig *rig = live();

	ck_assert_uint_eq(page_read(rig, VIRTIO_MMIO_MAGIC_VALUE, 4), 0x74726976);
	ck_assert_uint_eq(page_read(rig, VIRTIO_MMIO_VERSION, 4), 2);
	ck_assert_uint_eq(page_read(rig, VIRTIO_MMIO_DEVICE_ID, 4), VIRTIO_ID_RNG);
	ck_assert_uint_eq(page_read(rig, VIRTIO_MMIO_QUEUE_NUM_MAX, 4), VIRTQ_SIZE_MAX);
	page_write(rig, VIRTIO_MMIO_QUEUE_SEL, 4, 0x10000);
	ck_assert_uint_eq(page_read(rig, VIRTIO_MMIO_QUEUE_NUM_MAX, 4), 0);
	ck_assert_uint_eq(rig->doorbell_address, MMIO_RIG_ADDRESS + VIRTIO_MMIO_QUEUE_NOTIFY);
}

TEST(a_shared_memory_region_has_neither_length_nor_address)
{
	autorig struct rig *rig = live();

	for (unsigned at = VIRTIO_MMIO_SHM_LEN_LOW; at <= VIRTIO_MMIO_SHM_BASE_HIGH; at += 4)
		ck_assert_uint_eq(page_read(rig, at, 4), UINT32_MAX);
}

TEST(an_interrupt_shows_until_its_own_bit_is_acknowledged)
{
	autorig struct rig *rig = live();

	driver_check_works(rig);
	page_write(rig, VIRTIO_MMIO_INTERRUPT_ACK, 4, VIRTIO_MMIO_INT_CONFIG);
	ck_assert_uint_eq(page_read(rig, VIRTIO_MMIO_INTERRUPT_STATUS, 4), VIRTIO_MMIO_INT_VRING);
	page_write(rig, VIRTIO_MMIO_INTERRUPT_ACK, 4, VIRTIO_MMIO_INT_VRING);
	ck_assert_uint_eq(page_read(rig, VIRTIO_MMIO_INTERRUPT_STATUS, 4), 0);
}

TEST(a_write_of_another_width_or_with_stray_bits_resets_nothing)
{
	autorig struct rig *rig = live();

	page_write(rig, VIRTIO_MMIO_STATUS, 1, 0);
	page_write(rig, VIRTIO_MMIO_STATUS, 8, 0);
	page_write(rig, VIRTIO_MMIO_STATUS, 4, 0x100);
	driver_check_works(rig);
}
