#include "devices/virtio/balloon.h"

#include <linux/virtio_ids.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

/* Of one request; Linux sends 256. The rest would only stay in memory. */
#define PAGES_MAX 1024
#define ACTUAL_OFFSET offsetof(struct virtio_balloon_config, actual)

struct balloon {
	struct virtio_device device;
	struct balloon_config config;
	struct balloon_status status;
	uint64_t next_poll_ns;
};

static struct balloon *balloon_of(struct virtio_device *device)
{
	return container_of(device, struct balloon, device);
}

/* Only whole host pages, so that nothing beside the range is lost. */
static void discard(struct virtio_device *device, char *start, size_t len)
{
	uintptr_t page = getpagesize(), base = (uintptr_t)start;
	uintptr_t first = ALIGN_UP(base, page), end = ALIGN_DOWN(base + len, page);

	if (start && first < end &&
	    madvise(start + (first - base), end - first, MADV_DONTNEED) == 0)
		device->counters[BALLOON_FREED_BYTES] += end - first;
}

/* Neighbours go together, since a page of the host may hold several. */
static void inflate(struct virtio_device *device, struct iov_list *list)
{
	uint64_t first = 0, end = 0;
	uint32_t page;

	for (unsigned taken = 0;; taken++) {
		bool has_page = taken < PAGES_MAX && iov_read(list, &page, sizeof(page));
		uint64_t len = (end - first) * BALLOON_PAGE_SIZE;

		if (has_page && len && (page == end || page + UINT64_C(1) == first)) {
			first = MIN(first, page);
			end = MAX(end, page + UINT64_C(1));
			continue;
		}
		discard(device, ram_span(&device->board->ram, first * BALLOON_PAGE_SIZE, len), len);
		if (!has_page)
			return;
		first = page;
		end = first + 1;
	}
}

/* The driver's buffer stays in the queue until it is time to ask again, so none is ever held. */
static void follow_statistics(struct balloon *balloon, struct virtq *queue)
{
	struct virtio_device *device = &balloon->device;
	struct balloon_status *status = &balloon->status;
	bool is_due = clock_now_ns() >= balloon->next_poll_ns;
	struct virtio_balloon_stat item;

	if (is_due)
		balloon->next_poll_ns =
			clock_deadline(balloon->config.statistics_interval_s * 1000ul);
	loop_schedule(&device->board->loop, &device->task, balloon->next_poll_ns);
	if (!virtq_pop(queue, &device->chain))
		return;
	for (unsigned i = 0; i < 4 * BALLOON_STATISTICS_MAX &&
			     iov_read(&device->chain.readable, &item, sizeof(item));
	     i++) {
		if (item.tag >= BALLOON_STATISTICS_MAX)
			continue;
		status->statistics[item.tag] = item.val;
		status->known |= BIT(item.tag);
	}
	if (is_due) {
		virtq_push(queue, device->chain.head, 0);
		virtio_schedule(device);
	} else {
		virtq_unpop(queue, 1);
	}
}

/* One chain of each queue at a time: a report can cover gigabytes. */
static void service(struct virtio_device *device)
{
	const struct iov_list *ranges = &device->chain.writable;

	for (unsigned index = 0; index < device->queue_count; index++) {
		struct virtq *queue = &device->queues[index];

		if (index == BALLOON_OPTIONAL && virtio_has(device, VIRTIO_BALLOON_F_STATS_VQ)) {
			follow_statistics(balloon_of(device), queue);
			continue;
		}
		if (!virtq_pop(queue, &device->chain))
			continue;
		if (index == BALLOON_INFLATE)
			inflate(device, &device->chain.readable);
		for (unsigned i = 0; index >= BALLOON_OPTIONAL && i < ranges->count; i++)
			discard(device, ranges->iov[i].iov_base, ranges->iov[i].iov_len);
		device->counters[index == BALLOON_INFLATE   ? BALLOON_INFLATIONS
				 : index == BALLOON_DEFLATE ? BALLOON_DEFLATIONS
							    : BALLOON_REPORTS]++;
		virtq_push(queue, device->chain.head, 0);
		virtio_schedule(device);
	}
}

static void write_config(struct virtio_device *device, const struct access *access)
{
	if (access->offset >= ACTUAL_OFFSET &&
	    access_fits(access, ACTUAL_OFFSET + sizeof(uint32_t)))
		memcpy(device->config + access->offset, access->data, access->len);
}

static void transfer(struct virtio_device *device, struct state *state)
{
	state_bytes(state, device->config + ACTUAL_OFFSET, sizeof(uint32_t));
}

static void destroy(struct virtio_device *device)
{
	free(balloon_of(device));
}

/* Never page poisoning: a discarded page comes back with the snapshot's bytes, not with zeroes. */
const struct virtio_type balloon_type = {
	.name = "balloon",
	.id = VIRTIO_ID_BALLOON,
	.features = BIT(VIRTIO_BALLOON_F_STATS_VQ) | BIT(VIRTIO_BALLOON_F_DEFLATE_ON_OOM) |
		    BIT(VIRTIO_BALLOON_F_REPORTING),
	.counter_names =
		(const char *const[]){ "reports", "freed_bytes", "inflations", "deflations", NULL },
	.service = service,
	.transfer = transfer,
	.destroy = destroy,
	.write_config = write_config,
};

struct virtio_device *balloon_create(struct board *board, const struct balloon_config *config,
				     struct error *err)
{
	struct balloon *balloon = xcalloc(1, sizeof(*balloon));
	struct virtio_device *device = &balloon->device;
	unsigned queues =
		BALLOON_OPTIONAL + !!config->statistics_interval_s + config->reports_free_pages;

	if (virtio_init(device, &balloon_type, board, queues, err) < 0) {
		virtio_destroy(device);
		return NULL;
	}
	if (!config->statistics_interval_s)
		device->offered_features &= ~BIT(VIRTIO_BALLOON_F_STATS_VQ);
	if (!config->deflates_on_oom)
		device->offered_features &= ~BIT(VIRTIO_BALLOON_F_DEFLATE_ON_OOM);
	if (!config->reports_free_pages)
		device->offered_features &= ~BIT(VIRTIO_BALLOON_F_REPORTING);
	device->config_size = sizeof(struct virtio_balloon_config);
	balloon_update(device, config);
	return device;
}

void balloon_update(struct virtio_device *device, const struct balloon_config *config)
{
	struct balloon *balloon = balloon_of(device);

	if (config->target_pages != balloon->config.target_pages)
		virtio_change_config(device, 0, &config->target_pages, sizeof(uint32_t));
	if (config->statistics_interval_s != balloon->config.statistics_interval_s) {
		balloon->next_poll_ns = clock_deadline(config->statistics_interval_s * 1000ul);
		virtio_schedule(device);
	}
	balloon->config = *config;
}

struct balloon_status balloon_status(struct virtio_device *device)
{
	struct balloon_status status = balloon_of(device)->status;

	memcpy(&status.actual_pages, device->config + ACTUAL_OFFSET, sizeof(uint32_t));
	return status;
}
