/* Spinning for requests, and holding interrupts back meanwhile. */
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

#define REQUESTS 2000

static void offer_sample(struct rig *rig, const struct sample *sample)
{
	driver_offer(rig, sample->queue, sample->parts, sample->count);
	driver_kick(rig, sample->queue);
}

/* Like Linux, it looks at the used ring only after an interrupt. Gives the number of those. */
static unsigned run_at_depth(struct rig *rig, unsigned depth)
{
	struct sample sample = driver_sample(rig);
	const struct rig_line *line = transport_line(rig, sample.queue);
	unsigned offered = 0, taken = 0, before = line->raised, handled = before;
	struct vring_used_elem used;

	for (unsigned turns = 0; taken < REQUESTS; turns++) {
		require(turns < 10 * REQUESTS);
		if (offered - taken < depth && offered++ < REQUESTS)
			offer_sample(rig, &sample);
		offered = MIN(offered, REQUESTS);
		rig_turn(rig, 0);
		driver_empty_tap(rig);
		while (handled != line->raised && driver_take_used(rig, sample.queue, &used))
			taken++;
		handled = line->raised;
	}
	return handled - before;
}

TEST(a_driver_that_keeps_asking_gets_an_interrupt_for_each_batch)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_NET });

	ck_assert_uint_lt(run_at_depth(rig, 32), REQUESTS / 4);
	/* And one that has turned to waiting for each answer gets each. */
	ck_assert_uint_eq(run_at_depth(rig, 1), REQUESTS);
}

TEST_EACH(no_request_and_no_interrupt_is_lost_at_any_depth, 20)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_NET });

	ck_assert_uint_le(run_at_depth(rig, 1 + variant), REQUESTS);
}

TEST(a_request_that_comes_during_the_spin_needs_no_kick_and_a_later_one_asks_for_it)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_NET });
	struct sample sample = driver_sample(rig);
	const struct rig_queue *queue = &rig->queues[sample.queue];
	const uint16_t *kick_at = (const uint16_t *)&queue->used->ring[queue->size];

	rig_settle(rig);
	offer_sample(rig, &sample);
	rig_turn(rig, 0);
	ck_assert_uint_ne(*kick_at, queue->next_avail);
	driver_offer(rig, sample.queue, sample.parts, sample.count);
	rig_settle(rig);
	ck_assert_uint_eq(driver_used_count(rig, sample.queue), 2);
	ck_assert_uint_eq(*kick_at, queue->next_avail);
}

TEST(a_held_interrupt_is_raised_by_a_pause)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_NET });
	struct sample sample = driver_sample(rig);

	rig_settle(rig);
	rig->device->moderations[sample.queue].extra = 7;
	offer_sample(rig, &sample);
	rig_turn(rig, 0);
	ck_assert_uint_eq(transport_line(rig, sample.queue)->raised, 0);
	rig_pause(rig);
	ck_assert_uint_eq(transport_line(rig, sample.queue)->raised, 1);
}

TEST(a_busy_queue_does_not_hold_back_the_interrupt_of_another)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = DEVICE_NET });
	struct sample sample = driver_sample(rig);
	struct moderation moderation = { .is_owed = true, .extra = 15 };
	unsigned looks = 0;

	offer_sample(rig, &sample);
	rig_settle(rig);
	while (!moderation_releases(&moderation, &rig->device->queues[sample.queue], DRIVER_BUSY))
		ck_assert_uint_lt(++looks, 8);
	ck_assert_uint_gt(looks, 0);
}
