/* A virtio driver for the rig's device (virtio 1.2, sections 2.7 and 3.1). */
#pragma once

#include "tests/unit/rig/transport.h"

#define STATUS_FOUND (VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER)
#define STATUS_NEGOTIATED (STATUS_FOUND | VIRTIO_CONFIG_S_FEATURES_OK)
#define STATUS_LIVE (STATUS_NEGOTIATED | VIRTIO_CONFIG_S_DRIVER_OK)

/* The rings are at the bottom of RAM, and buffers come after them. */
#define DRIVER_RING_SPACE 0x3000
#define DRIVER_BUFFERS (RIG_QUEUES_MAX * DRIVER_RING_SPACE)

struct ring_addresses {
	uint64_t desc, avail, used;
};

/* A rig whose device is live. */
struct rig *driver_new(struct rig_options options);
/* Resets the device and takes these three steps. */
void driver_start(struct rig *rig);
void driver_negotiate(struct rig *rig);
void driver_set_up_queues(struct rig *rig);
void driver_go_live(struct rig *rig);

uint64_t driver_offered_features(struct rig *rig);
void driver_accept_features(struct rig *rig, uint64_t features);
struct ring_addresses driver_ring_addresses(unsigned queue);
void driver_place_queue(struct rig *rig, unsigned queue, uint16_t size, struct ring_addresses at);
bool driver_needs_reset(struct rig *rig);

/* Buffers are page-aligned, and are handed out round and round. data may be NULL. */
struct vring_desc driver_readable(struct rig *rig, const void *data, uint32_t len);
struct vring_desc driver_writable(struct rig *rig, uint32_t len);
struct vring_desc driver_indirect(struct rig *rig, const struct vring_desc *parts, unsigned count);

/* Links the parts, makes them available without a kick, and gives the head. */
uint16_t driver_offer(struct rig *rig, unsigned queue, const struct vring_desc *parts,
		      unsigned count);
void driver_offer_head(struct rig *rig, unsigned queue, uint16_t head);
/* Kicks only if the device has asked for it. */
void driver_kick(struct rig *rig, unsigned queue);
/* With nothing there, it asks for an interrupt on the next entry. */
bool driver_take_used(struct rig *rig, unsigned queue, struct vring_used_elem *used);
uint16_t driver_used_count(struct rig *rig, unsigned queue);
struct vring_used_elem driver_wait_used(struct rig *rig, unsigned queue);
/* Offers, kicks and waits. Gives the number of bytes that the device wrote. */
uint32_t driver_exchange(struct rig *rig, unsigned queue, const struct vring_desc *parts,
			 unsigned count);

/* A request that the device completes with no help from the host. */
struct sample {
	unsigned queue;
	struct vring_desc parts[2];
	unsigned count;
	uint32_t written;
};

struct sample driver_sample(struct rig *rig);
/* Throws away the frames that samples have left in the TAP. */
void driver_empty_tap(struct rig *rig);
/* Fails unless a sample goes through. */
void driver_check_works(struct rig *rig);
