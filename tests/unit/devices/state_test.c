/* Pause, save and restore, on every device. */
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

static struct rig *live(int kind)
{
	return driver_new((struct rig_options){ .kind = kind });
}

static void expect_load_fails(struct rig *rig, const char *why)
{
	autobuffer struct buffer saved = rig_save(rig);
	struct error err;

	rig_rebuild(rig);
	ck_assert_int_lt(rig_load(rig, saved.data, saved.len, &err), 0);
	assert_contains(err.text, why);
}

TEST_EACH(device_works_over_several_generations, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);

	for (unsigned generation = 0; generation < 4; generation++) {
		driver_check_works(rig);
		rig_migrate(rig);
		ck_assert_uint_eq(transport_read(rig, REG_STATUS), STATUS_LIVE);
		ck_assert_uint_ne(rig->doorbell_address, 0);
		ck_assert(rig->transport == &transport_mmio || transport_line(rig, 0)->address);
	}
}

TEST_EACH(restored_device_saves_the_same_bytes, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct error err;

	driver_check_works(rig);

	autobuffer struct buffer first = rig_save(rig);

	rig_rebuild(rig);
	ck_assert_int_eq(rig_load(rig, first.data, first.len, &err), 0);

	autobuffer struct buffer second = rig_save(rig);

	ck_assert_uint_eq(first.len, second.len);
	ck_assert_mem_eq(first.data, second.data, first.len);
}

TEST_EACH(restore_makes_up_for_a_lost_kick_and_a_lost_interrupt, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);

	driver_offer(rig, sample.queue, sample.parts, sample.count);
	rig_migrate(rig);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, sample.queue), 1);

	/* The driver has not seen that entry. On the other queues it awaits nothing. */
	rig_migrate(rig);
	for (unsigned queue = 0; queue < rig->device->queue_count; queue++)
		ck_assert_uint_eq(transport_line(rig, queue)->raised,
				  transport_line(rig, queue) == transport_line(rig, sample.queue));
	ck_assert_uint_eq(driver_wait_used(rig, sample.queue).len, sample.written);
}

TEST_EACH(paused_device_starts_nothing, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);

	rig_pause(rig);
	driver_offer(rig, sample.queue, sample.parts, sample.count);
	driver_kick(rig, sample.queue);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, sample.queue), 0);
	rig_resume(rig);
	ck_assert_uint_eq(driver_wait_used(rig, sample.queue).len, sample.written);
}

TEST_EACH(initialisation_goes_on_after_a_restore, DEVICE_KINDS)
{
	autorig struct rig *rig = rig_new((struct rig_options){ .kind = variant });

	rig_migrate(rig);
	driver_negotiate(rig);
	rig_migrate(rig);
	driver_set_up_queues(rig);
	rig_migrate(rig);
	driver_go_live(rig);
	driver_check_works(rig);
}

TEST_EACH(stopped_device_is_still_stopped_after_a_restore, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	unsigned queue = driver_sample(rig).queue;

	driver_offer_head(rig, queue, UINT16_MAX);
	driver_kick(rig, queue);
	rig_settle(rig);
	rig_migrate(rig);
	ck_assert(driver_needs_reset(rig));
	driver_start(rig);
	driver_check_works(rig);
}

TEST_EACH(truncated_state_is_refused, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	autobuffer struct buffer saved = rig_save(rig);
	struct error err;

	rig_rebuild(rig);
	for (size_t len = 0; len < saved.len; len++) {
		ck_assert_int_lt(rig_load(rig, saved.data, len, &err), 0);
		assert_contains(err.text, "bad length");
	}
}

TEST_EACH(state_of_another_device_is_refused, DEVICE_KINDS)
{
	autorig struct rig *one = live(variant);
	autorig struct rig *other =
		rig_new((struct rig_options){ .kind = (variant + 1) % DEVICE_KINDS });
	autobuffer struct buffer saved = rig_save(one);
	struct error err;

	ck_assert_int_lt(rig_load(other, saved.data, saved.len, &err), 0);
	assert_contains(err.text, "bad device");
}

TEST_EACH(saved_ring_outside_ram_is_refused, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);

	rig->device->queues[0].used_address = RIG_RAM_SIZE - 8;
	expect_load_fails(rig, "outside guest memory");
}

TEST_EACH(saved_ring_that_is_misaligned_is_refused, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);

	rig->device->queues[0].desc_address++;
	expect_load_fails(rig, "misaligned");
}

TEST_EACH(saved_features_that_are_not_offered_are_refused, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);

	rig->device->features |= BIT(VIRTIO_F_RING_PACKED);
	expect_load_fails(rig, "features");
}

TEST(saved_burst_above_the_configured_one_is_refused)
{
	autorig struct rig *rig = driver_new(
		(struct rig_options){ .kind = DEVICE_RNG, .limits.ops = { 10, 1000, 500 } });

	rig->options.limits.ops.one_time_burst = 5;
	expect_load_fails(rig, "rate limiter");
}

TEST(snapshot_of_a_larger_disk_is_refused)
{
	autorig struct rig *rig = live(DEVICE_BLK);

	ck_assert_int_eq(ftruncate(rig->device_fd, RIG_DISK_SIZE / 2), 0);
	expect_load_fails(rig, "is smaller");
}

TEST_EACH(altered_state_is_refused_or_harmless, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	autobuffer struct buffer saved = rig_save(rig);
	unsigned refused = 0;
	struct error err;

	for (size_t at = 0; at < saved.len; at++) {
		saved.data[at] ^= 0xff;
		if (rig_load(rig, saved.data, saved.len, &err) < 0) {
			refused++;
		} else {
			rig_resume(rig);
			rig_settle(rig);
		}
		saved.data[at] ^= 0xff;
		rig_resume(rig);
		driver_start(rig);
		driver_check_works(rig);
		rig_pause(rig);
	}
	ck_assert_uint_gt(refused, 0);
}

TEST(first_failure_sticks_and_loads_zeroes)
{
	struct error err;
	struct state state = { .loading = true, .err = &err };
	uint32_t stored[] = { 9, 7 }, count = 1, value = 1;

	buffer_append(&state.bytes, stored, sizeof(stored));
	state_count(&state, &count, 8, "count");
	state_value(&state, value);
	ck_assert(!state_check(&state, false, "other"));
	ck_assert_uint_eq(count, 0);
	ck_assert_uint_eq(value, 0);
	ck_assert_str_eq(err.text, "saved state has a bad count");
	buffer_free(&state.bytes);
}
