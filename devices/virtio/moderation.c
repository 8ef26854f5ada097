#include "devices/virtio/moderation.h"

#include "lib/base/macros.h"

#define BATCH_MAX 16
/* A try that fails costs one spin, so the first one is rare. */
#define BATCHES_BEFORE_FIRST_TRY 128
#define BATCHES_BEFORE_GROWTH 8
/* The device may be kept busy by another of its queues. */
#define LOOKS_BEFORE_STALL 4

static void note_full_batch(struct moderation *moderation)
{
	unsigned needed = moderation->extra ? BATCHES_BEFORE_GROWTH : BATCHES_BEFORE_FIRST_TRY;

	if (++moderation->full_batches < needed)
		return;
	moderation->extra = MIN(2 * moderation->extra + 1, BATCH_MAX - 1);
	moderation->full_batches = 0;
}

bool moderation_releases(struct moderation *moderation, const struct virtq *queue,
			 enum driver_pace pace)
{
	if (!moderation->is_owed)
		return false;

	unsigned unseen = virtq_unseen(queue);

	moderation->looks_unchanged =
		unseen == moderation->last_unseen ? moderation->looks_unchanged + 1 : 0;
	moderation->last_unseen = unseen;
	if (moderation->looks_unchanged >= LOOKS_BEFORE_STALL)
		pace = DRIVER_STALLED;
	if (unseen && pace == DRIVER_BUSY && unseen <= moderation->extra)
		return false;
	if (unseen && pace == DRIVER_BUSY)
		note_full_batch(moderation);
	else if (unseen && pace == DRIVER_STALLED)
		*moderation = (struct moderation){ .extra = MIN(MAX(unseen / 2, 1) - 1,
								moderation->extra) };
	moderation->is_owed = false;
	moderation->last_unseen = 0;
	return unseen;
}
