/*
 * One interrupt for each batch. While the loop spins for a driver that keeps on asking, its
 * interrupt is held back. The batch grows until the driver stalls on it, and then shrinks, so a
 * driver that waits for each answer is told at once. Answers are never held: only their interrupt
 * is.
 */
#pragma once

#include "devices/virtio/virtq.h"

struct moderation {
	bool is_owed;
	uint16_t extra; /* answers that an interrupt waits for, beyond the first */
	uint16_t full_batches;
	uint16_t last_unseen, looks_unchanged;
};

enum driver_pace {
	DRIVER_UNWATCHED, /* the device may not look again soon */
	DRIVER_BUSY,
	DRIVER_STALLED,
};

/* Whether to interrupt now. If one stays owed, call again after the spin. */
bool moderation_releases(struct moderation *moderation, const struct virtq *queue,
			 enum driver_pace pace);
