/* The virtio 1.x PCI transport (virtio 1.2, section 4.1). Interrupts are MSI-X only. */
#pragma once

#include "devices/pci/msix.h"
#include "devices/virtio/virtio.h"

/* The pages of the BAR. */
enum virtio_pci_page {
	VIRTIO_PCI_PAGE_COMMON = 0x0000,
	VIRTIO_PCI_PAGE_ISR = 0x1000,
	VIRTIO_PCI_PAGE_CONFIG = 0x2000,
	VIRTIO_PCI_PAGE_NOTIFY = 0x3000,
	VIRTIO_PCI_PAGE_MSIX_TABLE = 0x4000,
	VIRTIO_PCI_PAGE_MSIX_PENDING = 0x5000,
};

struct virtio_pci {
	struct pci_function function;
	struct virtio_transport transport;
	struct virtio_device *device;
	struct msix msix;
	unsigned window_capability;
	uint64_t doorbell_address;

	uint32_t offered_select;
	uint32_t accepted_select;
	uint16_t queue_select;
	uint16_t config_vector;
	uint16_t queue_vectors[VIRTIO_QUEUES_MAX];
	uint8_t isr;
};

int virtio_pci_init(struct virtio_pci *pci, struct virtio_device *device, struct pci_bus *bus,
		    struct error *err);
/* Covers the device too. */
void virtio_pci_transfer(struct virtio_pci *pci, struct state *state);
