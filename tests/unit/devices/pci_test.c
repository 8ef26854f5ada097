#include <linux/virtio_pci.h>

#include "devices/virtio/balloon.h"
#include "tests/unit/rig/driver.h"
#include "tests/unit/rig/transport_pci.h"
#include "tests/unit/test.h"

#define QUEUE_VECTOR_CONTROL \
	(VIRTIO_PCI_PAGE_MSIX_TABLE + PCI_MSIX_ENTRY_SIZE + PCI_MSIX_ENTRY_VECTOR_CTRL)

static struct rig *live(void)
{
	return driver_new((struct rig_options){ .kind = DEVICE_RNG });
}

static void set_msix_flags(struct rig *rig, uint16_t flags)
{
	config_write(rig, config_find_capability(rig, PCI_CAP_ID_MSIX, 0) + PCI_MSIX_FLAGS, 2,
		     flags);
}

TEST_EACH(device_has_the_modern_id_and_capabilities, DEVICE_KINDS)
{
	static const uint16_t ids[] = { 0x1042, 0x1041, 0x1053, 0x1044, 0x1045 };
	autorig struct rig *rig = rig_new((struct rig_options){ .kind = variant });

	ck_assert_uint_eq(config_read(rig, PCI_CLASS_DEVICE, 2), 0x0600);
	ck_assert_uint_eq(config_read(rig, PCI_RIG_SLOT + PCI_VENDOR_ID, 2), 0x1af4);
	ck_assert_uint_eq(config_read(rig, PCI_RIG_SLOT + PCI_DEVICE_ID, 2), ids[variant]);
	for (uint8_t type = VIRTIO_PCI_CAP_COMMON_CFG; type <= VIRTIO_PCI_CAP_PCI_CFG; type++)
		ck_assert_int_eq(config_find_capability(rig, PCI_CAP_ID_VNDR, type) != 0,
				 type != VIRTIO_PCI_CAP_DEVICE_CFG || variant != DEVICE_RNG);
}

TEST(absent_slots_functions_and_registers_read_as_ones)
{
	static const uint64_t offsets[] = { 2 * PCI_RIG_SLOT,	PCI_RIG_SLOT + 0x1000,
					    PCI_RIG_SLOT + 253, PCI_RIG_SLOT + 256,
					    PCI_ECAM_SIZE,	UINT64_MAX };
	autorig struct rig *rig = live();

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		config_write(rig, offsets[i], 4, 0);
		ck_assert_uint_eq(config_read(rig, offsets[i], 4), UINT32_MAX);
	}
	driver_check_works(rig);
}

TEST(identity_and_capability_list_are_read_only)
{
	autorig struct rig *rig = live();
	uint64_t identity = config_read(rig, PCI_RIG_SLOT, 4);
	uint64_t msix = config_find_capability(rig, PCI_CAP_ID_MSIX, 0);

	for (unsigned offset = 0; offset < PCI_CFG_SPACE_SIZE; offset += 4) {
		config_write(rig, offset, 4, UINT32_MAX);
		config_write(rig, PCI_RIG_SLOT + offset, 4, UINT32_MAX);
	}
	ck_assert_uint_eq(config_read(rig, PCI_RIG_SLOT, 4), identity);
	ck_assert_uint_eq(config_find_capability(rig, PCI_CAP_ID_MSIX, 0), msix);
	ck_assert_uint_eq(config_read(rig, PCI_BASE_ADDRESS_0, 4), 0);
	ck_assert_uint_eq(config_read(rig, PCI_RIG_SLOT + PCI_BASE_ADDRESS_0, 4),
			  (uint32_t)-PCI_BAR_SIZE);
}

TEST(doorbell_follows_the_bar)
{
	autorig struct rig *rig = live();

	config_write(rig, PCI_RIG_SLOT + PCI_BASE_ADDRESS_0, 4, 0xd0000000);
	ck_assert_uint_eq(rig->doorbell_address, 0xd0000000 + VIRTIO_PCI_PAGE_NOTIFY);
	driver_check_works(rig);
}

TEST(bar_is_silent_while_decoding_is_off)
{
	autorig struct rig *rig = live();

	ck_assert_uint_eq(bar_read(rig, PCI_BAR_SIZE - 2, 4), UINT32_MAX);
	config_write(rig, PCI_RIG_SLOT + PCI_COMMAND, 2, 0);
	ck_assert_uint_eq(rig->doorbell_address, 0);
	ck_assert_uint_eq(bar_read(rig, 0, 4), UINT32_MAX);
}

TEST(notify_register_works_without_the_doorbell)
{
	autorig struct rig *rig = live();
	struct sample sample = driver_sample(rig);

	driver_offer(rig, 0, sample.parts, sample.count);
	transport_write(rig, REG_NOTIFY, 0);
	ck_assert_uint_eq(driver_wait_used(rig, 0).len, sample.written);
}

TEST(reading_the_interrupt_status_clears_it)
{
	autorig struct rig *rig = live();

	driver_check_works(rig);
	ck_assert_uint_eq(transport_read(rig, REG_INTERRUPT_STATUS), 1);
	ck_assert_uint_eq(transport_read(rig, REG_INTERRUPT_STATUS), 0);
}

static bool shows_interrupt(struct rig *rig)
{
	return config_read(rig, PCI_RIG_SLOT + PCI_STATUS, 2) & PCI_STATUS_INTERRUPT;
}

TEST(status_register_shows_an_interrupt_only_without_msix)
{
	autorig struct rig *rig = live();

	driver_check_works(rig);
	ck_assert(!shows_interrupt(rig));
	set_msix_flags(rig, 0);
	ck_assert(shows_interrupt(rig));
	transport_read(rig, REG_INTERRUPT_STATUS);
	ck_assert(!shows_interrupt(rig));
}

TEST(generation_differs_after_any_number_of_changes)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_BALLOON });

	ck_assert_uint_eq(transport_read_config(rig, 0, 4), 0);

	uint64_t generation = bar_read(rig, VIRTIO_PCI_COMMON_CFGGENERATION, 1);

	for (uint32_t pages = 1; pages <= 256; pages++)
		balloon_update(rig->device, &(struct balloon_config){ .target_pages = pages });
	ck_assert_uint_eq(transport_read_config(rig, 0, 4), 256);
	ck_assert_uint_ne(bar_read(rig, VIRTIO_PCI_COMMON_CFGGENERATION, 1), generation);

	generation = bar_read(rig, VIRTIO_PCI_COMMON_CFGGENERATION, 1);
	transport_read_config(rig, 0, 4);
	ck_assert_uint_eq(bar_read(rig, VIRTIO_PCI_COMMON_CFGGENERATION, 1), generation);
}

TEST(masked_vector_stays_pending_even_over_a_restore)
{
	autorig struct rig *rig = live();

	bar_write(rig, QUEUE_VECTOR_CONTROL, 4, PCI_MSIX_ENTRY_CTRL_MASKBIT);
	driver_check_works(rig);
	ck_assert_uint_eq(transport_line(rig, 0)->raised, 0);
	rig_migrate(rig);
	ck_assert_uint_eq(bar_read(rig, QUEUE_VECTOR_CONTROL, 4), PCI_MSIX_ENTRY_CTRL_MASKBIT);
	ck_assert_uint_eq(bar_read(rig, VIRTIO_PCI_PAGE_MSIX_PENDING, 8), BIT(1));
	bar_write(rig, QUEUE_VECTOR_CONTROL, 4, 0);
	ck_assert_uint_eq(transport_line(rig, 0)->raised, 1);
	ck_assert_uint_eq(transport_line(rig, 0)->address, PCI_RIG_MSI_ADDRESS);
	ck_assert_uint_eq(bar_read(rig, VIRTIO_PCI_PAGE_MSIX_PENDING, 8), 0);
}

TEST(function_mask_holds_back_every_vector)
{
	autorig struct rig *rig = live();

	set_msix_flags(rig, PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
	driver_check_works(rig);
	ck_assert_uint_eq(transport_line(rig, 0)->raised, 0);
	set_msix_flags(rig, PCI_MSIX_FLAGS_ENABLE);
	ck_assert_uint_eq(transport_line(rig, 0)->raised, 1);
}

TEST(vector_that_does_not_exist_is_refused)
{
	autorig struct rig *rig = live();

	bar_write(rig, VIRTIO_PCI_COMMON_Q_MSIX, 2, 2);
	ck_assert_uint_eq(bar_read(rig, VIRTIO_PCI_COMMON_Q_MSIX, 2), VIRTIO_MSI_NO_VECTOR);
	driver_check_works(rig);
	ck_assert_uint_eq(transport_line(rig, 0)->raised, 0);
}

TEST(queue_that_does_not_exist_has_no_vector)
{
	autorig struct rig *rig = live();

	transport_write(rig, REG_QUEUE_SELECT, 1);
	bar_write(rig, VIRTIO_PCI_COMMON_Q_MSIX, 2, 0);
	ck_assert_uint_eq(bar_read(rig, VIRTIO_PCI_COMMON_Q_MSIX, 2), VIRTIO_MSI_NO_VECTOR);
}

TEST(any_byte_of_the_window_reaches_the_bar)
{
	autorig struct rig *rig = live();
	uint64_t window = config_find_capability(rig, PCI_CAP_ID_VNDR, VIRTIO_PCI_CAP_PCI_CFG);
	uint64_t data = window + sizeof(struct virtio_pci_cap);

	transport_write(rig, REG_OFFERED_SELECT, 0x11223344);
	config_write(rig, window + VIRTIO_PCI_CAP_OFFSET, 4, VIRTIO_PCI_COMMON_DFSELECT);
	config_write(rig, window + VIRTIO_PCI_CAP_LENGTH, 4, 4);
	ck_assert_uint_eq(config_read(rig, data + 2, 2), 0x1122);
	config_write(rig, data + 3, 1, 0x55);
	ck_assert_uint_eq(transport_read(rig, REG_OFFERED_SELECT), 0x55223344);
}

TEST(window_in_configuration_space_reaches_the_bar)
{
	autorig struct rig *rig = live();
	uint64_t window = config_find_capability(rig, PCI_CAP_ID_VNDR, VIRTIO_PCI_CAP_PCI_CFG);
	uint64_t data = window + sizeof(struct virtio_pci_cap);

	config_write(rig, window + VIRTIO_PCI_CAP_OFFSET, 4, VIRTIO_PCI_COMMON_STATUS);
	config_write(rig, window + VIRTIO_PCI_CAP_LENGTH, 4, 4096);
	config_write(rig, data, 4, 0);
	config_write(rig, window + VIRTIO_PCI_CAP_LENGTH, 4, 1);
	ck_assert_uint_eq(config_read(rig, data, 4), STATUS_LIVE);
	config_write(rig, data, 4, 0);
	ck_assert_uint_eq(transport_read(rig, REG_STATUS), 0);
}

TEST_EACH(device_recovers_from_random_register_writes, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = variant });

	for (unsigned i = 0; i < 20000; i++) {
		uint64_t offset = test_random() % 8 * 0x1000 + test_random() % 80;
		unsigned len = 1 + test_random() % 8;

		bar_write(rig, offset, len, test_random() >> test_random() % 64);
		bar_read(rig, offset, len);
		if (i % 200 == 0) {
			driver_start(rig);
			driver_check_works(rig);
			driver_negotiate(rig);
		}
	}
}

TEST(full_bus_refuses_another_function)
{
	static struct pci_function functions[PCI_SLOTS];
	struct pci_bus bus;
	struct error err;

	pci_bus_init(&bus, PCI_RIG_WINDOW);
	for (unsigned i = 1; i < PCI_SLOTS; i++)
		ck_assert_int_eq(pci_bus_add(&bus, &functions[i], &err), 0);
	ck_assert_int_lt(pci_bus_add(&bus, &functions[0], &err), 0);
}
