/*
 * drive-blk FILE read|randread KIB DEPTH DIRECT SECONDS prints requests a second. The main thread
 * is the driver and polls its ring; the device runs in a loop of its own, as in the monitor.
 */
#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "devices/virtio/blk.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tests/bench/must.h"

#define RAM_SIZE (128 * MIB)
#define BUFFERS_AT MIB
#define DEPTH_MAX (VIRTQ_SIZE_MAX / 3)

struct driver {
	struct virtio_device *device;
	struct vring ring;
	struct slot {
		struct virtio_blk_outhdr header;
		uint8_t status;
	} * slots;
	bool is_random;
	uint64_t size, blocks, position;
	uint16_t next_avail, next_used;
};

static struct board board;

static void check(bool is_good, const struct error *err)
{
	if (!is_good) {
		log_line("%s", err->text);
		exit(1);
	}
}

static _Noreturn void *turn_loop(void *unused)
{
	struct error err;

	check(loop_enable(&board.loop, &err) == 0, &err);
	loop_lock(&board.loop);
	for (;;)
		loop_turn(&board.loop, UINT64_MAX);
}

static void ignore_interrupt(struct virtio_transport *transport, int queue)
{
}

static uint64_t address_of(const void *host)
{
	return (const uint8_t *)host - board.ram.regions[0].host;
}

static void go_live(struct driver *driver)
{
	static struct virtio_transport transport = { .interrupt = ignore_interrupt };
	struct virtio_device *device = driver->device;
	uint8_t status = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER;

	device->transport = &transport;
	virtio_set_status(device, status);
	for (unsigned word = 0; word < 2; word++)
		virtio_set_features(device, word, device->offered_features >> (32 * word));
	virtio_set_status(device, status |= VIRTIO_CONFIG_S_FEATURES_OK);

	struct virtq *queue = virtio_configurable_queue(device, 0);

	queue->desc_address = address_of(driver->ring.desc);
	queue->avail_address = address_of(driver->ring.avail);
	queue->used_address = address_of(driver->ring.used);
	queue->enabled = true;
	virtio_set_status(device, status | VIRTIO_CONFIG_S_DRIVER_OK);
	virtio_resume(device);
}

static void describe(struct driver *driver, unsigned index)
{
	struct slot *slot = &driver->slots[index];
	uint16_t head = 3 * index, writes = VRING_DESC_F_WRITE, next = VRING_DESC_F_NEXT;
	struct vring_desc *desc = &driver->ring.desc[head];

	desc[0] = (struct vring_desc){ address_of(slot), sizeof(slot->header), next, head + 1 };
	desc[1] = (struct vring_desc){ BUFFERS_AT + index * driver->size, driver->size,
				       writes | next, head + 2 };
	desc[2] = (struct vring_desc){ address_of(&slot->status), 1, writes, 0 };
}

static void offer(struct driver *driver, unsigned index)
{
	uint64_t block =
		(driver->is_random ? (uint64_t)random() : driver->position++) % driver->blocks;

	driver->slots[index].header.sector = block * driver->size / BLK_SECTOR;
	driver->ring.avail->ring[driver->next_avail++ % VIRTQ_SIZE_MAX] = 3 * index;
}

static void kick(struct driver *driver)
{
	struct vring *ring = &driver->ring;
	uint16_t before = ring->avail->idx;

	__atomic_store_n(&ring->avail->idx, driver->next_avail, __ATOMIC_SEQ_CST);
	if (vring_need_event(__atomic_load_n(&vring_avail_event(ring), __ATOMIC_SEQ_CST),
			     driver->next_avail, before))
		eventfd_write(driver->device->kick_fd, 1);
}

static bool has_answers(const struct driver *driver)
{
	return __atomic_load_n(&driver->ring.used->idx, __ATOMIC_RELAXED) != driver->next_used;
}

static uint64_t offer_used_again(struct driver *driver)
{
	uint16_t used = __atomic_load_n(&driver->ring.used->idx, __ATOMIC_ACQUIRE);
	uint64_t count = 0;

	for (; driver->next_used != used; driver->next_used++, count++) {
		unsigned index = driver->ring.used->ring[driver->next_used % VIRTQ_SIZE_MAX].id / 3;

		check(driver->slots[index].status == VIRTIO_BLK_S_OK,
		      &(struct error){ 0, "a read failed" });
		offer(driver, index);
	}
	return count;
}

static void run(struct driver *driver, unsigned depth, uint64_t seconds)
{
	uint64_t started = clock_now_ns(), now = started, done = 0;

	for (unsigned index = 0; index < depth; index++) {
		describe(driver, index);
		offer(driver, index);
	}
	for (uint64_t count = 1; now < started + seconds * NS_PER_S; now = clock_now_ns()) {
		if (count)
			kick(driver);
		for (unsigned i = 0; i < 64 && !has_answers(driver); i++)
			cpu_relax();
		done += count = offer_used_again(driver);
	}
	printf("%f\n", (double)done * NS_PER_S / (double)(now - started));
}

int main(int argc, char **argv)
{
	log_init("drive-blk", false);
	if (argc != 7)
		return 2;

	bool is_direct = atoi(argv[5]);
	struct blk_config config = {
		.fd = must(open(argv[1], O_RDONLY | (is_direct ? O_DIRECT : 0)), argv[1]),
		.serial = "bench",
		.queue_count = 1,
		.read_only = true,
		.direct_alignment = is_direct ? BLK_SECTOR : 0,
	};
	uint8_t *ram =
		mmap(NULL, RAM_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct driver driver = { .slots = (struct slot *)(ram + BUFFERS_AT / 2),
				 .is_random = text_equal(argv[2], "randread"),
				 .size = atoi(argv[3]) * KIB };
	struct error err;
	pthread_t thread;

	driver.blocks = file_size(config.fd) / driver.size;
	board.ram.regions[0] = (struct ram_region){ 0, RAM_SIZE, ram };
	vring_init(&driver.ring, VIRTQ_SIZE_MAX, ram, 4096);
	check(loop_init(&board.loop, 128, &err) == 0 &&
		      (driver.device = blk_create(&board, &config, &err)) &&
		      loop_restrict(&board.loop, &err) == 0,
	      &err);
	go_live(&driver);
	pthread_create(&thread, NULL, turn_loop, NULL);
	run(&driver, MIN(atoi(argv[4]), DEPTH_MAX), atoi(argv[6]));
	return 0;
}
