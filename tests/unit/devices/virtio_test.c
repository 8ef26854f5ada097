/* Status, features and queue registers, on every device. */
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

static struct rig *untouched(int kind)
{
	struct rig *rig = rig_new((struct rig_options){ .kind = kind });

	transport_enable(rig);
	return rig;
}

static uint32_t status_after(struct rig *rig, uint32_t status)
{
	transport_write(rig, REG_STATUS, status);
	return transport_read(rig, REG_STATUS);
}

static void expect_activation_fails(struct rig *rig, uint16_t size, struct ring_addresses at,
				    const char *why)
{
	unsigned raised = transport_line(rig, VIRTIO_CONFIG_CHANGED)->raised;

	driver_negotiate(rig);
	driver_place_queue(rig, 0, size, at);
	driver_go_live(rig);
	ck_assert(driver_needs_reset(rig));
	assert_contains(rig->device->queues[0].fault, why);
	ck_assert_uint_eq(transport_line(rig, VIRTIO_CONFIG_CHANGED)->raised, raised + 1);
}

TEST_EACH(misaligned_ring_fails_activation, DEVICE_KINDS)
{
	static const struct ring_addresses rings[] = { { 8, 0x1000, 0x2000 },
						       { 0, 0x1001, 0x2000 },
						       { 0, 0x1000, 0x2002 } };
	autorig struct rig *rig = untouched(variant);

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
		expect_activation_fails(rig, 256, rings[i], "misaligned");
}

TEST_EACH(ring_that_ends_outside_ram_fails_activation, DEVICE_KINDS)
{
	/* In the second and third, only the event index is outside. */
	static const struct ring_addresses rings[] = {
		{ RIG_RAM_SIZE - 16 * 255, 0x1000, 0x2000 },
		{ 0, RIG_RAM_SIZE - 4 - 2 * 256, 0x2000 },
		{ 0, 0x1000, RIG_RAM_SIZE - 4 - 8 * 256 },
		{ UINT64_MAX - 15, 0x1000, 0x2000 },
		{ 0, RIG_HIGH_RAM - 2, 0x2000 },
	};
	autorig struct rig *rig = untouched(variant);

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
		expect_activation_fails(rig, 256, rings[i], "outside guest memory");
}

TEST_EACH(bad_queue_size_fails_activation, DEVICE_KINDS)
{
	static const uint16_t sizes[] = { 0, 3, 255, 512, UINT16_MAX };
	autorig struct rig *rig = untouched(variant);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		expect_activation_fails(rig, sizes[i], driver_ring_addresses(0), "power of two");
}

TEST_EACH(device_with_no_queue_enabled_stays_idle, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);

	driver_negotiate(rig);
	driver_go_live(rig);
	transport_kick(rig, 0);
	rig_settle(rig);
	ck_assert_uint_eq(transport_read(rig, REG_STATUS), STATUS_LIVE);
	ck_assert_uint_eq(rig->device->interrupts, 0);
}

TEST_EACH(queue_that_does_not_exist_is_ignored, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);
	const unsigned indexes[] = { rig->device->queue_count, VIRTIO_QUEUES_MAX, 0x8000, 0xffff };

	driver_negotiate(rig);
	for (size_t i = 0; i < ARRAY_SIZE(indexes); i++) {
		driver_place_queue(rig, indexes[i], 4, (struct ring_addresses){ 1, 1, 1 });
		ck_assert_uint_eq(transport_read(rig, REG_QUEUE_SIZE), 0);
		ck_assert_uint_eq(transport_read(rig, REG_QUEUE_READY), 0);
	}
	driver_set_up_queues(rig);
	driver_go_live(rig);
	for (size_t i = 0; i < ARRAY_SIZE(indexes); i++)
		transport_write(rig, REG_NOTIFY, indexes[i]);
	driver_check_works(rig);
}

TEST_EACH(configuration_is_read_only_and_ends_where_it_should, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);
	uint64_t first = transport_read_config(rig, 0, 8);

	for (unsigned offset = 0; offset < 128; offset++) {
		transport_write_config(rig, offset, 4, UINT32_MAX);
		if (offset + 4 > rig->device->config_size)
			ck_assert_uint_eq(transport_read_config(rig, offset, 4), 0);
	}
	if (variant == DEVICE_BALLOON) /* whose size is the driver's to say */
		first |= (uint64_t)UINT32_MAX << 32;
	ck_assert_uint_eq(transport_read_config(rig, 0, 8), first);
}

TEST_EACH(skipped_step_is_refused, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);

	ck_assert_uint_eq(status_after(rig, STATUS_LIVE), 0);
	ck_assert_uint_eq(status_after(rig, STATUS_NEGOTIATED), 0);
	ck_assert_uint_eq(status_after(rig, VIRTIO_CONFIG_S_DRIVER), 0);
	ck_assert_uint_eq(status_after(rig, STATUS_FOUND), STATUS_FOUND);
	driver_accept_features(rig, driver_offered_features(rig));
	ck_assert_uint_eq(status_after(rig, STATUS_LIVE), STATUS_FOUND);
	ck_assert_uint_eq(status_after(rig, STATUS_FOUND | VIRTIO_CONFIG_S_DRIVER_OK),
			  STATUS_FOUND);
}

TEST_EACH(status_bits_cannot_be_cleared_without_a_reset, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = variant });

	for (unsigned status = 1; status < VIRTIO_CONFIG_S_FAILED; status++)
		ck_assert_uint_eq(status_after(rig, status), STATUS_LIVE);
	driver_check_works(rig);
}

TEST_EACH(features_that_were_not_offered_are_refused, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);

	status_after(rig, STATUS_FOUND);
	driver_accept_features(rig, driver_offered_features(rig) | BIT(VIRTIO_F_RING_PACKED));
	ck_assert_uint_eq(status_after(rig, STATUS_NEGOTIATED), STATUS_FOUND);
}

TEST_EACH(legacy_driver_is_refused, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);

	status_after(rig, STATUS_FOUND);
	driver_accept_features(rig, driver_offered_features(rig) & ~BIT(VIRTIO_F_VERSION_1));
	ck_assert_uint_eq(status_after(rig, STATUS_NEGOTIATED), STATUS_FOUND);
}

TEST_EACH(feature_words_past_the_second_are_ignored, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);

	status_after(rig, STATUS_FOUND);
	transport_write(rig, REG_OFFERED_SELECT, 2);
	ck_assert_uint_eq(transport_read(rig, REG_OFFERED), 0);
	transport_write(rig, REG_ACCEPTED_SELECT, UINT32_MAX);
	transport_write(rig, REG_ACCEPTED, UINT32_MAX);
	ck_assert_uint_eq(rig->device->features, 0);
}

TEST_EACH(live_device_keeps_its_features_and_rings, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = variant });
	uint64_t features = rig->features;

	driver_accept_features(rig, BIT(VIRTIO_F_VERSION_1));
	ck_assert_uint_eq(rig->device->features, features);
	for (unsigned queue = 0; queue < rig->device->queue_count; queue++) {
		driver_place_queue(rig, queue, 4, (struct ring_addresses){ 1, 1, 1 });
		transport_write(rig, REG_QUEUE_READY, 0);
		ck_assert_uint_eq(transport_read(rig, REG_QUEUE_READY), 1);
		ck_assert_uint_eq(transport_read(rig, REG_QUEUE_SIZE), VIRTQ_SIZE_MAX);
		ck_assert_uint_eq(transport_read(rig, REG_USED_LOW),
				  driver_ring_addresses(queue).used);
	}
	driver_check_works(rig);
}

TEST_EACH(queue_cannot_be_set_up_before_the_features, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);

	status_after(rig, STATUS_FOUND);
	driver_place_queue(rig, 0, 4, driver_ring_addresses(1));
	ck_assert_uint_eq(transport_read(rig, REG_QUEUE_READY), 0);
	ck_assert_uint_eq(transport_read(rig, REG_DESC_LOW), 0);
}

TEST_EACH(request_waits_for_driver_ok, DEVICE_KINDS)
{
	autorig struct rig *rig = untouched(variant);
	struct sample sample = driver_sample(rig);

	driver_negotiate(rig);
	driver_set_up_queues(rig);
	driver_offer(rig, sample.queue, sample.parts, sample.count);
	transport_kick(rig, sample.queue);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, sample.queue), 0);
	driver_go_live(rig);
	ck_assert_uint_eq(driver_used_count(rig, sample.queue), 1);
}

TEST_EACH(failed_driver_gets_no_service, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = variant });
	struct sample sample = driver_sample(rig);

	ck_assert_uint_eq(status_after(rig, VIRTIO_CONFIG_S_FAILED),
			  STATUS_LIVE | VIRTIO_CONFIG_S_FAILED);
	driver_offer(rig, sample.queue, sample.parts, sample.count);
	transport_kick(rig, sample.queue);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, sample.queue), 0);
}

TEST_EACH(reset_clears_the_interrupt_status_and_every_queue, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = variant });

	driver_check_works(rig);
	ck_assert_uint_eq(status_after(rig, 0), 0);
	ck_assert_uint_eq(transport_read(rig, REG_INTERRUPT_STATUS), 0);
	ck_assert_uint_eq(transport_read(rig, REG_ACCEPTED), 0);
	for (unsigned queue = 0; queue < rig->device->queue_count; queue++) {
		transport_write(rig, REG_QUEUE_SELECT, queue);
		ck_assert_uint_eq(transport_read(rig, REG_QUEUE_READY), 0);
	}
}

TEST(guest_cannot_flood_the_log_with_faults)
{
	autorig struct rig *rig = untouched(DEVICE_RNG);
	autoclose int log = test_file("", 0), original = dup(STDERR_FILENO);

	dup2(log, STDERR_FILENO);
	for (unsigned i = 0; i < 200; i++)
		expect_activation_fails(rig, 0, driver_ring_addresses(0), "power of two");
	dup2(original, STDERR_FILENO);
	ck_assert_int_gt(lseek(log, 0, SEEK_END), 0);
	ck_assert_int_lt(lseek(log, 0, SEEK_END), 1024);
}
