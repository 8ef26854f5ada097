#include "devices/virtio/rng.h"

#include <linux/virtio_ids.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/random.h"

struct rng {
	struct virtio_device device;
	struct limiter limiter;
};

static struct rng *rng_of(struct virtio_device *device)
{
	return container_of(device, struct rng, device);
}

static void service(struct virtio_device *device)
{
	struct limiter *limiter = &rng_of(device)->limiter;
	struct virtq *queue = &device->queues[0];
	struct iov_list *room = &device->chain.writable;

	for (unsigned done = 0; done < VIRTIO_BUDGET; done++) {
		if (!virtq_has_chain(queue))
			return;
		if (!limiter_admits(limiter, &device->board->loop, &device->task)) {
			device->counters[RNG_THROTTLED]++;
			return;
		}
		if (!virtq_pop(queue, &device->chain))
			return;
		iov_truncate(room, RNG_REQUEST_MAX);
		for (unsigned i = 0; i < room->count; i++)
			random_bytes(room->iov[i].iov_base, room->iov[i].iov_len);
		virtq_push(queue, device->chain.head, room->len);
		limiter_charge(limiter, room->len);
		device->counters[RNG_REQUESTS]++;
		device->counters[RNG_BYTES] += room->len;
	}
	virtio_schedule(device);
}

static void transfer(struct virtio_device *device, struct state *state)
{
	limiter_transfer(&rng_of(device)->limiter, state);
}

static void destroy(struct virtio_device *device)
{
	free(rng_of(device));
}

const struct virtio_type rng_type = {
	.name = "rng",
	.id = VIRTIO_ID_RNG,
	.counter_names = (const char *const[]){ "requests", "bytes", "throttled", NULL },
	.service = service,
	.transfer = transfer,
	.destroy = destroy,
};

struct virtio_device *rng_create(struct board *board, const struct limiter_rates *limits,
				 struct error *err)
{
	struct rng *rng = xcalloc(1, sizeof(*rng));

	if (virtio_init(&rng->device, &rng_type, board, 1, err) < 0) {
		virtio_destroy(&rng->device);
		return NULL;
	}
	limiter_set(&rng->limiter, limits);
	return &rng->device;
}
