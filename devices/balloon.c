#include "devices/balloon.h"

#include <linux/virtio_balloon.h>
#include <linux/virtio_ids.h>
#include <sys/mman.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"

/* Only whole host pages, so that nothing beside the range is lost. */
static void discard(struct virtio_device *device, const struct iovec *range)
{
	uintptr_t page = getpagesize(), base = (uintptr_t)range->iov_base;
	uintptr_t start = ALIGN_UP(base, page), end = ALIGN_DOWN(base + range->iov_len, page);
	char *first = (char *)range->iov_base + (start - base);

	if (start < end && madvise(first, end - start, MADV_DONTNEED) == 0)
		device->counters[BALLOON_FREED_BYTES] += end - start;
}

/* One chain of each queue at a time: a report can cover gigabytes. */
static void service(struct virtio_device *device)
{
	const struct iov_list *ranges = &device->chain.writable;

	for (unsigned index = 0; index < BALLOON_QUEUES; index++) {
		struct virtq *queue = &device->queues[index];

		if (!virtq_pop(queue, &device->chain))
			continue;
		for (unsigned i = 0; index == BALLOON_REPORT && i < ranges->count; i++)
			discard(device, &ranges->iov[i]);
		device->counters[BALLOON_REPORTS] += index == BALLOON_REPORT;
		virtq_push(queue, device->chain.head, 0);
		virtio_schedule(device);
	}
}

static void transfer(struct virtio_device *device, struct state *state)
{
}

static void destroy(struct virtio_device *device)
{
	free(device);
}

/* Never page poisoning: a discarded page comes back with the snapshot's bytes, not with zeroes. */
const struct virtio_type balloon_type = {
	.name = "balloon",
	.id = VIRTIO_ID_BALLOON,
	.features = BIT(VIRTIO_BALLOON_F_REPORTING),
	.counter_names = (const char *const[]){ "reports", "freed_bytes", NULL },
	.service = service,
	.transfer = transfer,
	.destroy = destroy,
};

struct virtio_device *balloon_create(struct board *board, struct error *err)
{
	struct virtio_device *device = xcalloc(1, sizeof(*device));

	if (virtio_init(device, &balloon_type, board, BALLOON_QUEUES, err) < 0) {
		virtio_destroy(device);
		return NULL;
	}
	device->config_size = sizeof(struct virtio_balloon_config);
	return device;
}
