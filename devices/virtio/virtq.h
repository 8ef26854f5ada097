/*
 * A split virtqueue (virtio 1.2, section 2.7), from the device's side.
 *
 * Another vCPU can rewrite the rings at any moment. So each value is read once, and only that copy
 * is checked and used; our own positions are kept here, never read back from the guest.
 */
#pragma once

#include <linux/virtio_ring.h>

#include "devices/base/ram.h"
#include "devices/virtio/iov.h"

#ifndef VIRTQ_SIZE_MAX /* smaller in proofs */
#define VIRTQ_SIZE_MAX 256
#endif

struct virtq;
struct virtq_chain;

/* For tracing. A chain that is given back unused is taken again later. */
struct virtq_observer {
	void (*taken)(struct virtq_observer *observer, const struct virtq *queue,
		      const struct virtq_chain *chain);
	void (*used)(struct virtq_observer *observer, const struct virtq *queue, uint16_t head,
		     uint32_t written);
};

struct virtq {
	/* What the driver sets up. */
	uint16_t size;
	bool enabled;
	uint64_t desc_address, avail_address, used_address;

	/* Set by virtq_activate. */
	const struct ram *ram;
	const struct vring_desc *desc;
	struct vring_avail *avail;
	struct vring_used *used;
	bool event_idx, indirect;

	struct virtq_observer *observer; /* NULL, as a rule */

	uint16_t next_avail;
	uint16_t next_used;
	uint16_t published_used;
	bool is_drained;   /* when it was last looked at */
	const char *fault; /* why the ring is unusable until a reset, or NULL */
};

struct virtq_chain {
	uint16_t head;
	struct iov_list readable;
	struct iov_list writable;
	struct iovec iov[VIRTQ_SIZE_MAX];
};

void virtq_reset(struct virtq *queue);
/* Checks what the driver set up. On false, queue->fault says what is wrong. */
bool virtq_activate(struct virtq *queue, const struct ram *ram, uint64_t features);
/* Always false. */
bool virtq_fail(struct virtq *queue, const char *why);

/* Reads the driver's index. With no chain waiting, it asks for a kick on the next. */
bool virtq_has_chain(struct virtq *queue);
/* False if the queue is empty, inactive or at fault. */
bool virtq_pop(struct virtq *queue, struct virtq_chain *chain);
/* Gives back the chains that were popped last, as if they had not been. */
void virtq_unpop(struct virtq *queue, uint16_t count);
/* The driver's index as it is now. A kick is asked for on any change. */
uint16_t virtq_watch_avail(struct virtq *queue);

/* The driver sees pushed chains only at virtq_publish, all at once. */
void virtq_push(struct virtq *queue, uint16_t head, uint32_t written);
/* True if the driver wants an interrupt. */
bool virtq_publish(struct virtq *queue);
/* Used entries that the driver may be waiting to hear of. Many, if it does not say. */
unsigned virtq_unseen(const struct virtq *queue);
/* For a drained queue, until virtq_has_chain finds it empty again. */
void virtq_decline_kick(struct virtq *queue);
