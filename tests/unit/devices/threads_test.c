/* Threads stand in for vCPUs, while the test's own turns the loop. */
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "tests/unit/rig/driver.h"
#include "tests/unit/test.h"

#define ROUND_TRIPS 10000

struct vcpu {
	struct rig *rig;
	struct sample sample;
	pthread_t thread;
	bool finished; /* under the loop's lock */
};

static void *finish(struct vcpu *vcpu)
{
	loop_lock(&vcpu->rig->board.loop);
	vcpu->finished = true;
	loop_wake(&vcpu->rig->board.loop);
	loop_unlock(&vcpu->rig->board.loop);
	return NULL;
}

/* The loop has no timeout that could hide a lost kick. */
static void run(struct vcpu *vcpus, unsigned count, void *(*body)(void *))
{
	struct loop *loop = &vcpus->rig->board.loop;

	for (unsigned i = 0; i < count; i++)
		require(pthread_create(&vcpus[i].thread, NULL, body, &vcpus[i]) == 0);
	loop_lock(loop);
	for (unsigned i = 0; i < count; i++)
		while (!vcpus[i].finished)
			loop_turn(loop, UINT64_MAX);
	loop_unlock(loop);
	for (unsigned i = 0; i < count; i++)
		pthread_join(vcpus[i].thread, NULL);
}

static uint32_t sleep_until_used(struct rig *rig, unsigned queue)
{
	struct timespec until = { .tv_sec = time(NULL) + RIG_PATIENCE_MS / 1000 };
	sem_t *interrupt = &transport_line(rig, queue)->wakeup;
	struct vring_used_elem used;

	/* An earlier interrupt must not make up for a lost one. */
	while (sem_trywait(interrupt) == 0)
		continue;
	while (!driver_take_used(rig, queue, &used))
		require(TEMP_FAILURE_RETRY(sem_timedwait(interrupt, &until)) == 0);
	return used.len;
}

/* Every other request is polled for, so that the next lands just as the device goes idle. */
static void *one_at_a_time(void *context)
{
	struct vcpu *vcpu = context;
	struct sample *sample = &vcpu->sample;

	for (unsigned i = 0; i < ROUND_TRIPS; i++) {
		driver_offer(vcpu->rig, sample->queue, sample->parts, sample->count);
		driver_kick(vcpu->rig, sample->queue);
		for (unsigned spins = i % 2 ? i % 2000 : 0;
		     spins && !driver_used_count(vcpu->rig, sample->queue); spins--)
			continue;
		require(sleep_until_used(vcpu->rig, sample->queue) == sample->written);
		if (i % 32 == 31)
			driver_empty_tap(vcpu->rig);
	}
	return finish(vcpu);
}

TEST_EACH(no_kick_or_interrupt_is_lost, DEVICE_KINDS)
{
	/* On MMIO the queues share a line, and so would take each other's wake-ups here. */
	unsigned count = variant == DEVICE_BLK && transport_in_use == &transport_pci ? 3 : 1;
	autorig struct rig *rig =
		driver_new((struct rig_options){ .kind = variant, .disk_queues = count });
	struct vcpu vcpus[3];

	for (unsigned i = 0; i < count; i++) {
		vcpus[i] = (struct vcpu){ rig, driver_sample(rig) };
		vcpus[i].sample.queue += i;
	}
	run(vcpus, count, one_at_a_time);
	for (unsigned i = 0; i < count; i++)
		ck_assert_uint_eq(rig->queues[vcpus[i].sample.queue].used->idx, ROUND_TRIPS);
}

static void *pause_and_resume(void *context)
{
	struct vcpu *vcpu = context;
	struct rig *rig = vcpu->rig;
	struct loop *loop = &rig->board.loop;

	for (unsigned round = 0; round < 500; round++) {
		for (unsigned i = 0; i < 16; i++)
			driver_offer(rig, vcpu->sample.queue, vcpu->sample.parts,
				     vcpu->sample.count);
		loop_lock(loop);
		virtio_schedule(rig->device);
		require(round % 2 || loop_wait_for_turn(loop, clock_deadline(RIG_PATIENCE_MS)));
		virtio_pause(rig->device);
		while (!virtio_is_idle(rig->device))
			require(loop_wait_for_turn(loop, clock_deadline(RIG_PATIENCE_MS)));
		virtio_resume(rig->device);
		loop_unlock(loop);
		for (unsigned i = 0; i < 16; i++)
			require(sleep_until_used(rig, vcpu->sample.queue) == vcpu->sample.written);
		driver_empty_tap(rig);
	}
	return finish(vcpu);
}

TEST_EACH(another_thread_can_pause_a_busy_device, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = variant });
	struct vcpu vcpu = { rig, driver_sample(rig) };

	run(&vcpu, 1, pause_and_resume);
	ck_assert_uint_eq(rig->queues[vcpu.sample.queue].used->idx, 500 * 16);
}

/*
 * A real vCPU reaches RAM through page tables of its own, and so does this one, through a second
 * mapping. ThreadSanitizer thus sees none of the races that a guest is entitled to, and still sees
 * every race on the monitor's own memory.
 */
struct saboteur {
	uint8_t *ram;
	struct sample sample;
	bool stop;
};

static void *rewrite_for_ever(void *context)
{
	struct saboteur *saboteur = context;
	const struct sample *sample = &saboteur->sample;
	volatile struct vring_desc *desc =
		(void *)(saboteur->ram + driver_ring_addresses(sample->queue).desc);
	volatile uint32_t *header = (void *)(saboteur->ram + sample->parts[0].addr);

	for (unsigned i = 0; !__atomic_load_n(&saboteur->stop, __ATOMIC_RELAXED); i++) {
		bool bad = i % 2;

		/* Either value is refused or harmless. A check of one and a use of the other is
		 * not. */
		desc->len = bad ? 2 * RIG_RAM_SIZE : sample->parts[0].len;
		desc->addr = bad ? RIG_RAM_SIZE - 1 : sample->parts[0].addr;
		desc->next = bad ? UINT16_MAX : 1;
		header[2] = bad ? UINT32_MAX : 0; /* a disk's sector */
		header[6] = bad ? UINT32_MAX : 0; /* a vsock packet's length */
	}
	return NULL;
}

TEST_EACH(descriptors_may_be_rewritten_while_they_are_in_use, DEVICE_KINDS)
{
	autorig struct rig *rig = driver_new((struct rig_options){ .kind = variant });
	struct saboteur saboteur = {
		.ram = mmap(NULL, RIG_RAM_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, rig->ram_fd, 0),
		.sample = driver_sample(rig),
	};
	const struct sample *sample = &saboteur.sample;
	unsigned completed = 0, refused = 0;
	struct vring_used_elem used;
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, rewrite_for_ever, &saboteur), 0);
	while (completed < 500 || refused < 500) {
		rig->queues[sample->queue].next_desc = 0;
		driver_offer(rig, sample->queue, sample->parts, sample->count);
		driver_kick(rig, sample->queue);
		rig_settle(rig);
		driver_empty_tap(rig);
		if (driver_take_used(rig, sample->queue, &used)) {
			require(used.len <= sample->written);
			completed++;
		} else {
			require(driver_needs_reset(rig));
			driver_start(rig);
			refused++;
		}
	}
	__atomic_store_n(&saboteur.stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}
