/* A driver that puts anything in the rings of any device. */
#include <linux/virtio_blk.h>
#include <linux/virtio_net.h>
#include <sys/socket.h>

#include "devices/virtio/net.h"
#include "devices/virtio/vsock.h"
#include "tests/fuzz/monitor/device.h"

#define PARTS_MAX (VIRTQ_SIZE_MAX + 4)

enum action {
	ADD_READABLE,  /* number bytes, which start with the step's */
	ADD_WRITABLE,  /* number bytes */
	ADD_RAW,       /* number bytes at the address value, with the flags which */
	REPEAT_PART,   /* number times */
	MAKE_INDIRECT, /* of all the parts but the first which */
	OFFER,	       /* the parts on queue which, and number times more */
	OFFER_HEAD,    /* number, on queue which */
	POKE,	       /* the step's bytes, at the address number */
	KICK,
	HOST_SEND, /* a frame of number bytes */
	HOST_RECEIVE,
	MIGRATE,
	RESTART,
	ACTIONS
};

struct driver {
	struct rig *rig;
	struct vring_desc parts[PARTS_MAX];
	unsigned count;
};

static void add_part(struct driver *driver, struct vring_desc part)
{
	if (driver->count < PARTS_MAX)
		driver->parts[driver->count++] = part;
}

static void take_step(struct driver *driver, struct step step, const uint8_t *bytes)
{
	static const char frame[DEVICE_BUFFER_MAX];
	struct rig *rig = driver->rig;
	unsigned queue = step.which % rig->device->queue_count;
	uint32_t size = step.number % DEVICE_BUFFER_MAX;
	struct vring_desc part;
	unsigned kept;

	switch (step.action % ACTIONS) {
	case ADD_READABLE:
		part = driver_readable(rig, NULL, size);
		device_poke(rig, part.addr, bytes, step.len);
		add_part(driver, part);
		break;
	case ADD_WRITABLE:
		add_part(driver, driver_writable(rig, size));
		break;
	case ADD_RAW:
		add_part(driver, (struct vring_desc){ step.value, step.number, step.which });
		break;
	case REPEAT_PART:
		for (unsigned i = 0; driver->count && i < step.number % PARTS_MAX; i++)
			add_part(driver, driver->parts[driver->count - 1]);
		break;
	case MAKE_INDIRECT:
		kept = step.which % MAX(driver->count, 1);
		driver->parts[kept] =
			driver_indirect(rig, driver->parts + kept, driver->count - kept);
		driver->count = kept + 1;
		break;
	case OFFER:
		for (unsigned i = 0; i <= step.number % (PARTS_MAX / MAX(driver->count, 1)); i++)
			driver_offer(rig, queue, driver->parts, driver->count);
		driver->count = 0;
		break;
	case OFFER_HEAD:
		driver_offer_head(rig, queue, step.number);
		break;
	case POKE:
		device_poke(rig, step.number, bytes, step.len);
		break;
	case KICK:
		transport_kick(rig, queue);
		device_run(rig);
		break;
	case HOST_SEND:
		if (rig->options.kind == DEVICE_NET)
			send(rig->host_fd, frame, size, 0);
		break;
	case HOST_RECEIVE:
		driver_empty_tap(rig);
		break;
	case MIGRATE:
		rig_migrate(rig);
		break;
	case RESTART:
		driver_start(rig);
	}
}

static void run(struct input *input)
{
	struct driver driver = { 0 };
	struct step step;

	if (!input_next_step(input, &step))
		return;
	driver.rig = device_start(step);
	for (const uint8_t *bytes; (bytes = input_next_step(input, &step));)
		take_step(&driver, step, bytes);
	device_finish(driver.rig);
}

static void seed_offer(unsigned queue, unsigned more)
{
	seed_step(OFFER, .which = queue, .number = more);
	seed_step(KICK, .which = queue);
}

static void seed_disk_request(uint32_t type, uint32_t sectors, bool indirect)
{
	/* At the very end, so that a second sector runs past it. */
	uint64_t last = RIG_DISK_SIZE / 512 - 1;
	struct virtio_blk_outhdr header = { .type = type, .sector = last };
	struct virtio_blk_discard_write_zeroes range = { .sector = last, .num_sectors = sectors };

	seed_step(DEVICE_BLK, .which = type == VIRTIO_BLK_T_OUT ? VARIANT_DIRECT : 0);
	seed_step_with(&header, sizeof(header), ADD_READABLE, .number = sizeof(header));
	if (type == VIRTIO_BLK_T_DISCARD || type == VIRTIO_BLK_T_WRITE_ZEROES)
		seed_step_with(&range, sizeof(range), ADD_READABLE, .number = sizeof(range));
	else
		seed_step(type == VIRTIO_BLK_T_OUT ? ADD_READABLE : ADD_WRITABLE,
			  .number = sectors * 512);
	seed_step(ADD_WRITABLE, .number = 1);
	if (indirect)
		seed_step(MAKE_INDIRECT);
	seed_offer(0, 1);
	seed_finish();
}

static void make_seeds(void)
{
	static const uint32_t types[] = { VIRTIO_BLK_T_IN,	VIRTIO_BLK_T_OUT,
					  VIRTIO_BLK_T_FLUSH,	VIRTIO_BLK_T_GET_ID,
					  VIRTIO_BLK_T_DISCARD, VIRTIO_BLK_T_WRITE_ZEROES };

	for (unsigned i = 0; i < ARRAY_SIZE(types); i++)
		for (uint32_t sectors = 1; sectors <= 2; sectors++)
			seed_disk_request(types[i], sectors, i % 2);
	for (unsigned merges = 0; merges < 2; merges++) {
		seed_step(DEVICE_NET, .value = merges ? 0 : BIT(VIRTIO_NET_F_MRG_RXBUF));
		seed_step(HOST_SEND, .number = 3000);
		seed_step(ADD_WRITABLE, .number = 2048);
		seed_offer(NET_RX, 40);
		seed_step(ADD_READABLE, .number = 9000);
		seed_offer(NET_TX, 70);
		seed_step(HOST_RECEIVE);
		seed_step(MIGRATE);
		seed_finish();
	}

	struct {
		uint64_t from, to;
	} cids = { RIG_GUEST_CID, VSOCK_HOST_CID };

	seed_step(DEVICE_VSOCK);
	seed_step_with(&cids, sizeof(cids), ADD_READABLE, .number = 64);
	seed_offer(VSOCK_TX, 2);
	seed_step(ADD_WRITABLE, .number = 20);
	seed_step(REPEAT_PART, .number = 3);
	seed_offer(VSOCK_RX, 0);
	seed_finish();

	seed_step(DEVICE_BALLOON);
	seed_step(ADD_WRITABLE, .number = 3 * 4096);
	seed_offer(2, 1);
	seed_finish();

	seed_step(DEVICE_RNG);
	seed_step(ADD_WRITABLE, .number = 1);
	seed_step(REPEAT_PART, .number = VIRTQ_SIZE_MAX);
	seed_step(MAKE_INDIRECT, .which = 1);
	seed_offer(0, 0);
	seed_finish();

	seed_step(DEVICE_RNG, .which = VARIANT_LIMITED);
	seed_step(ADD_RAW, .which = VRING_DESC_F_WRITE, .number = 64,
		  .value = RIG_HIGH_RAM + RIG_HIGH_RAM_SIZE - 64);
	seed_offer(0, 8);
	seed_step_with("\1", 1, POKE, .number = offsetof(struct vring_desc, flags));
	seed_step(RESTART);
	seed_finish();
}

FUZZ_TARGET("virtq", run, make_seeds)
