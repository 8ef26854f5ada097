/* Rings, good and malformed, on every device. */
#include <sys/resource.h>

#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

static struct rig *live(int kind)
{
	return driver_new((struct rig_options){ .kind = kind });
}

static unsigned sample_queue(struct rig *rig)
{
	return driver_sample(rig).queue;
}

/* The device uses nothing, says that it needs a reset, and works again after one. */
static void expect_fault(struct rig *rig, const char *why)
{
	unsigned queue = sample_queue(rig);
	unsigned raised = transport_line(rig, VIRTIO_CONFIG_CHANGED)->raised;

	transport_kick(rig, queue);
	rig_settle(rig);
	ck_assert(driver_needs_reset(rig));
	assert_contains(rig->device->queues[queue].fault, why);
	ck_assert_uint_eq(driver_used_count(rig, queue), 0);
	ck_assert_uint_eq(transport_line(rig, VIRTIO_CONFIG_CHANGED)->raised, raised + 1);
	driver_start(rig);
	driver_check_works(rig);
}

static void expect_refused(struct rig *rig, const struct vring_desc *parts, unsigned count,
			   const char *why)
{
	driver_offer(rig, sample_queue(rig), parts, count);
	expect_fault(rig, why);
}

TEST_EACH(looping_chain_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);

	expect_refused(rig, &(struct vring_desc){ DRIVER_BUFFERS, 8, VRING_DESC_F_NEXT, 0 }, 1,
		       "loops");
	rig->queues[sample_queue(rig)].next_desc = 0;
	expect_refused(rig, &(struct vring_desc){ DRIVER_BUFFERS, 0, VRING_DESC_F_NEXT, 0 }, 1,
		       "loops");
}

TEST_EACH(link_outside_the_table_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig =
		driver_new((struct rig_options){ .kind = variant, .queue_size = 8 });

	expect_refused(rig, &(struct vring_desc){ DRIVER_BUFFERS, 8, VRING_DESC_F_NEXT, 8 }, 1,
		       "out of range");
}

TEST_EACH(head_outside_the_table_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);

	driver_offer_head(rig, sample_queue(rig), VIRTQ_SIZE_MAX);
	expect_fault(rig, "out of range");
}

TEST_EACH(nested_indirect_table_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);
	struct vring_desc inner = driver_indirect(rig, sample.parts, sample.count);
	struct vring_desc outer = driver_indirect(rig, &inner, 1);

	expect_refused(rig, &outer, 1, "nested");
}

TEST_EACH(loop_in_an_indirect_table_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct vring_desc parts[] = { { DRIVER_BUFFERS, 8 },
				      { DRIVER_BUFFERS, 8, VRING_DESC_F_NEXT, 0 } };
	struct vring_desc table = driver_indirect(rig, parts, 2);

	expect_refused(rig, &table, 1, "loops");
}

TEST_EACH(indirect_table_of_a_bad_size_or_address_stops_the_device, DEVICE_KINDS)
{
	static const struct vring_desc tables[] = {
		{ DRIVER_BUFFERS, 0, VRING_DESC_F_INDIRECT },
		{ DRIVER_BUFFERS, 24, VRING_DESC_F_INDIRECT },
		{ DRIVER_BUFFERS, 16 * (VIRTQ_SIZE_MAX + 1), VRING_DESC_F_INDIRECT },
		{ RIG_RAM_SIZE - 16, 32, VRING_DESC_F_INDIRECT },
	};
	autorig struct rig *rig = live(variant);

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		expect_refused(rig, &tables[i], 1, "bad size or address");
}

TEST_EACH(indirect_table_that_was_not_negotiated_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){
		.kind = variant, .declined_features = BIT(VIRTIO_RING_F_INDIRECT_DESC) });
	struct sample sample = driver_sample(rig);
	struct vring_desc table = driver_indirect(rig, sample.parts, sample.count);

	expect_refused(rig, &table, 1, "not negotiated");
}

TEST_EACH(indirect_table_with_a_successor_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);
	struct vring_desc parts[] = { driver_indirect(rig, sample.parts, sample.count),
				      driver_writable(rig, 1) };

	expect_refused(rig, parts, 2, "not last");
}

TEST_EACH(chain_of_4_gib_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct vring_desc parts[4 * GIB / RIG_RAM_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i] = (struct vring_desc){ 0, RIG_RAM_SIZE };
	expect_refused(rig, parts, ARRAY_SIZE(parts), "4 GiB");
}

TEST_EACH(chain_of_too_many_buffers_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct vring_desc parts[VIRTQ_SIZE_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i] = (struct vring_desc){ DRIVER_BUFFERS, 1 };
	parts[1] = driver_indirect(rig, parts, ARRAY_SIZE(parts));
	expect_refused(rig, parts, 2, "too many buffers");
}

TEST_EACH(readable_buffer_after_a_writable_one_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct vring_desc parts[] = { driver_writable(rig, 8), driver_readable(rig, NULL, 8) };

	expect_refused(rig, parts, 2, "follows a writable");
}

TEST_EACH(buffer_outside_ram_stops_the_device, DEVICE_KINDS)
{
	static const struct vring_desc buffers[] = {
		{ RIG_RAM_SIZE - 1, 2 },
		{ RIG_RAM_SIZE, 1 },
		{ RIG_HIGH_RAM - 1, 2 },
		{ RIG_HIGH_RAM + RIG_HIGH_RAM_SIZE - 1, 2, VRING_DESC_F_WRITE },
		{ UINT64_MAX, 2 },
		{ 1, UINT32_MAX },
	};
	autorig struct rig *rig = live(variant);

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		expect_refused(rig, &buffers[i], 1, "outside guest memory");
}

TEST_EACH(buffer_that_ends_with_high_ram_is_accepted, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);
	struct vring_desc *last = &sample.parts[sample.count - 1];

	last->addr = RIG_HIGH_RAM + RIG_HIGH_RAM_SIZE - last->len;
	ck_assert_uint_eq(driver_exchange(rig, sample.queue, sample.parts, sample.count),
			  sample.written);
}

TEST_EACH(index_that_jumps_past_the_queue_size_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);

	driver_offer(rig, sample.queue, sample.parts, sample.count);
	rig->queues[sample.queue].avail->idx = VIRTQ_SIZE_MAX + 1;
	expect_fault(rig, "jumped");
}

TEST_EACH(index_that_jumped_in_a_snapshot_stops_the_device, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);

	driver_offer(rig, sample.queue, sample.parts, sample.count);
	rig->queues[sample.queue].avail->idx = UINT16_MAX;
	rig_migrate(rig);
	expect_fault(rig, "jumped");
}

TEST_EACH(indexes_wrap_around, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);
	unsigned batch = 100, done = 0;

	for (; done < 70000; done += batch) {
		for (unsigned i = 0; i < batch; i++)
			driver_offer(rig, sample.queue, sample.parts, sample.count);
		driver_kick(rig, sample.queue);
		for (unsigned i = 0; i < batch; i++) {
			driver_empty_tap(rig);
			require(driver_wait_used(rig, sample.queue).len == sample.written);
		}
	}
	ck_assert_uint_eq(rig->queues[sample.queue].used->idx, (uint16_t)done);
}

/* Cuts every buffer of the sample into pieces, with an empty buffer in front. */
static unsigned cut_up(const struct sample *sample, uint32_t piece, struct vring_desc *parts)
{
	unsigned count = 0;

	parts[count++] = (struct vring_desc){ 0 };
	for (const struct vring_desc *whole = sample->parts; whole < sample->parts + sample->count;
	     whole++)
		for (uint32_t at = 0; at < whole->len; at += piece)
			parts[count++] =
				(struct vring_desc){ whole->addr + at, MIN(piece, whole->len - at),
						     whole->flags };
	return count;
}

TEST_EACH(every_layout_gives_the_same_result, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);
	struct vring_desc *first = &sample.parts[0], parts[VIRTQ_SIZE_MAX];
	uint8_t before[128];
	uint64_t requests = 0;

	memcpy(before, rig_ram(rig, first->addr), first->len);
	for (uint32_t piece = 3; piece < 600; piece = piece * 2 + 1) {
		for (unsigned direct = 0; direct < cut_up(&sample, piece, parts); direct += 2) {
			unsigned count = cut_up(&sample, piece, parts);

			parts[direct] = driver_indirect(rig, parts + direct, count - direct);
			driver_empty_tap(rig);
			require(driver_exchange(rig, sample.queue, parts, direct + 1) ==
				sample.written);
			requests++;
		}
	}
	/* The first counter of each direction counts the requests that made sense. */
	ck_assert_uint_eq(rig->device->counters[variant == DEVICE_NET	  ? 4
						: variant == DEVICE_VSOCK ? 2
									  : 0],
			  requests);
	if (!(first->flags & VRING_DESC_F_WRITE))
		ck_assert_mem_eq(before, rig_ram(rig, first->addr), first->len);
}

static long peak_memory_kib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

TEST_EACH(overlapping_buffers_cost_no_host_memory, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);
	struct vring_desc parts[VIRTQ_SIZE_MAX] = { sample.parts[0] };
	long before = peak_memory_kib();

	for (size_t i = 1; i < ARRAY_SIZE(parts); i++)
		parts[i] = (struct vring_desc){ 16 * MIB, 16 * MIB,
						sample.parts[sample.count - 1].flags };
	for (unsigned i = 0; i < 100; i++)
		require(driver_exchange(rig, sample.queue, parts, ARRAY_SIZE(parts)) <= 4096);
	ck_assert_int_lt(peak_memory_kib() - before, 8 * 1024);
}

TEST_EACH(one_turn_does_a_bounded_amount_of_work, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);
	struct sample sample = driver_sample(rig);
	struct vring_desc table = driver_indirect(rig, sample.parts, sample.count);

	for (unsigned i = 0; i < VIRTQ_SIZE_MAX; i++)
		driver_offer(rig, sample.queue, &table, 1);
	driver_kick(rig, sample.queue);
	rig_turn(rig, 0);
	ck_assert_uint_eq(rig->device->queues[sample.queue].next_avail,
			  variant == DEVICE_BALLOON ? 1 : VIRTIO_BUDGET);
	for (unsigned i = 0; i < VIRTQ_SIZE_MAX; i++) {
		driver_empty_tap(rig);
		require(driver_wait_used(rig, sample.queue).len == sample.written);
	}
}

static unsigned interrupts_for_one_request(struct rig *rig)
{
	struct sample sample = driver_sample(rig);
	unsigned before = transport_line(rig, sample.queue)->raised;

	driver_offer(rig, sample.queue, sample.parts, sample.count);
	driver_kick(rig, sample.queue);
	rig_settle(rig);
	return transport_line(rig, sample.queue)->raised - before;
}

TEST_EACH(interrupt_comes_only_at_the_used_event, DEVICE_KINDS)
{
	autorig struct rig *rig = live(variant);

	rig->queues[sample_queue(rig)].avail->ring[VIRTQ_SIZE_MAX] = 2;
	for (unsigned i = 0; i < 5; i++)
		ck_assert_uint_eq(interrupts_for_one_request(rig), i == 2);
	ck_assert_uint_eq(driver_used_count(rig, sample_queue(rig)), 5);
}

TEST_EACH(flag_suppresses_interrupts_without_event_indexes, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){
		.kind = variant, .declined_features = BIT(VIRTIO_RING_F_EVENT_IDX) });

	ck_assert_uint_eq(interrupts_for_one_request(rig), 1);
	ck_assert_uint_eq(interrupts_for_one_request(rig), 1);
	rig->queues[sample_queue(rig)].avail->flags = VRING_AVAIL_F_NO_INTERRUPT;
	ck_assert_uint_eq(interrupts_for_one_request(rig), 0);
}

struct tally {
	struct virtq_observer observer;
	unsigned taken, written;
};

static void count_taken(struct virtq_observer *observer, const struct virtq *queue,
			const struct virtq_chain *chain)
{
	container_of(observer, struct tally, observer)->taken++;
}

static void count_used(struct virtq_observer *observer, const struct virtq *queue, uint16_t head,
		       uint32_t written)
{
	container_of(observer, struct tally, observer)->written += written;
}

TEST(observer_outlives_a_reset_and_sees_each_chain)
{
	autorig struct rig *rig = live(DEVICE_RNG);
	struct tally tally = { .observer = { count_taken, count_used } };

	rig->device->queues[0].observer = &tally.observer;
	driver_start(rig);
	driver_check_works(rig);
	ck_assert_uint_eq(tally.taken, 1);
	ck_assert_uint_eq(tally.written, driver_sample(rig).written);
}
