/* virtio-blk (virtio 1.2, section 5.2) on a file or a block device, through the loop's ring. */
#pragma once

#include "devices/virtio/limiter.h"
#include "devices/virtio/virtio.h"
#include "lib/proto/change_map.h"

#define BLK_SECTOR 512
/* The disk's other requests wait for a discard, and so does a snapshot. */
#define BLK_CLEAR_SECTORS_MAX (32 * MIB / BLK_SECTOR)
/* Holes are punched in the loop's own thread, so one turn covers only this much. */
#define BLK_CLEAR_STEP MIB

enum blk_counter {
	BLK_READS,
	BLK_READ_BYTES,
	BLK_WRITES,
	BLK_WRITE_BYTES,
	BLK_FLUSHES,
	BLK_DISCARDS,
	BLK_WRITE_ZEROES,
	BLK_ERRORS,
	BLK_THROTTLED,
	BLK_WAITS_FOR_SPACE,
};

struct blk_config {
	int fd; /* stays the caller's, and must outlive the device */
	const char *serial;
	unsigned queue_count;
	bool read_only;
	bool offer_flush;
	/* An error would make the guest give its filesystem up, so a write waits instead. */
	bool waits_for_space;
	/* For a descriptor with O_DIRECT: the alignment that it needs. Otherwise 0. */
	unsigned direct_alignment;
	struct limiter_rates limits;
};

extern const struct virtio_type blk_type;

struct virtio_device *blk_create(struct board *board, const struct blk_config *config,
				 struct error *err);
void blk_set_limits(struct virtio_device *device, const struct limiter_rates *limits);
/* Writes a struct disk_range to this regular file for each of the next reads. fd stays open. */
void blk_log_reads(struct virtio_device *device, int fd);
/* What has changed since the last call, which for the first is everything. The caller frees it. */
struct change_map *blk_take_changes(struct virtio_device *device);
/* In the loop's thread, with the device paused and idle. The guest is told of the new size. */
int blk_replace_disk(struct virtio_device *device, int fd, uint64_t size, struct error *err);
