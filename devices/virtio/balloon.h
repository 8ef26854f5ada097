/*
 * virtio-balloon (virtio 1.2, section 5.5). Pages that the guest puts into the balloon, or reports
 * as free, go back to the host.
 */
#pragma once

#include <linux/virtio_balloon.h>

#include "devices/virtio/virtio.h"

#define BALLOON_PAGE_SIZE 4096
#define BALLOON_PAGES_PER_MIB 256
#define BALLOON_STATISTICS_MAX 16

/* After these come the queue of statistics and that of reports, each only if it was negotiated. */
enum balloon_queue {
	BALLOON_INFLATE,
	BALLOON_DEFLATE,
	BALLOON_OPTIONAL
};

enum balloon_counter {
	BALLOON_REPORTS,
	BALLOON_FREED_BYTES,
	BALLOON_INFLATIONS,
	BALLOON_DEFLATIONS,
};

struct balloon_config {
	uint32_t target_pages;
	uint16_t statistics_interval_s; /* 0: none */
	bool deflates_on_oom, reports_free_pages;
};

/* All of it is the guest's word. */
struct balloon_status {
	uint32_t actual_pages;
	uint32_t known; /* a bit for each statistic */
	uint64_t statistics[BALLOON_STATISTICS_MAX];
};

extern const struct virtio_type balloon_type;

struct virtio_device *balloon_create(struct board *board, const struct balloon_config *config,
				     struct error *err);
/* Takes up the target and the interval. */
void balloon_update(struct virtio_device *device, const struct balloon_config *config);
struct balloon_status balloon_status(struct virtio_device *device);
