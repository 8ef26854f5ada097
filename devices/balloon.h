/*
 * virtio-balloon (virtio 1.2, section 5.5), for free page reporting: memory that the guest frees
 * goes back to the host. The balloon itself stays empty.
 */
#pragma once

#include "devices/virtio.h"

/* Queues of features that are not offered take no number. */
enum balloon_queue {
	BALLOON_INFLATE,
	BALLOON_DEFLATE,
	BALLOON_REPORT,
	BALLOON_QUEUES
};

enum balloon_counter {
	BALLOON_REPORTS,
	BALLOON_FREED_BYTES
};

extern const struct virtio_type balloon_type;

struct virtio_device *balloon_create(struct board *board, struct error *err);
