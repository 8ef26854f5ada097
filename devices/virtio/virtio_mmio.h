/* The virtio 1.x MMIO transport (virtio 1.2, section 4.2), on one edge-triggered line. */
#pragma once

#include "devices/virtio/virtio.h"

#define VIRTIO_MMIO_SIZE 0x1000u

struct virtio_mmio {
	struct virtio_transport transport;
	struct virtio_device *device;
	unsigned line;

	uint32_t offered_select;
	uint32_t accepted_select;
	uint32_t queue_select;
	uint32_t interrupt_status;
};

void virtio_mmio_init(struct virtio_mmio *mmio, struct virtio_device *device, uint64_t address,
		      unsigned line);
/* The offset is from the device's address. */
void virtio_mmio_access(struct virtio_mmio *mmio, const struct access *access);
/* Covers the device too. */
void virtio_mmio_transfer(struct virtio_mmio *mmio, struct state *state);
