#include "tests/guests/hostile_driver.h"

#include <linux/pci_regs.h>
#include <linux/virtio_config.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_pci.h>

#define ECAM 0xe0000000u
#define MODERN_DEVICE_BASE 0x1040
/* Each poll is an exit, so this is many seconds on any host. */
#define POLLS_MAX 2000000

const char *const outcome_names[OUTCOMES] = { "answered", "stopped", "silent" };

void print(const char *text)
{
	while (*text)
		__asm__ volatile("outb %0, %1" : : "a"(*text++), "d"((uint16_t)0x3f8));
}

void print_number(unsigned number)
{
	print((const char[]){ (char)('0' + number / 10), (char)('0' + number % 10), '\0' });
}

bool device_find(struct device *device, unsigned slot)
{
	struct device config = { .bar = (volatile uint8_t *)(uintptr_t)(ECAM + (slot << 15)) };

	if (READ(&config, PCI_VENDOR_ID, uint16_t) == 0xffff)
		return false;
	WRITE(&config, PCI_COMMAND, uint16_t, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	device->id = READ(&config, PCI_DEVICE_ID, uint16_t) - MODERN_DEVICE_BASE;
	device->bar = (volatile uint8_t *)(uintptr_t)READ(&config, PCI_BASE_ADDRESS_0, uint32_t);
	return true;
}

static uint8_t status(const struct device *device)
{
	return READ(device, VIRTIO_PCI_COMMON_STATUS, uint8_t);
}

static void add_status(struct device *device, uint8_t bit)
{
	WRITE(device, VIRTIO_PCI_COMMON_STATUS, uint8_t, status(device) | bit);
}

static bool transmits(const struct device *device)
{
	return device->id == VIRTIO_ID_NET || device->id == VIRTIO_ID_VSOCK;
}

void device_reset(struct device *device)
{
	WRITE(device, VIRTIO_PCI_COMMON_STATUS, uint8_t, 0);
	for (unsigned i = 0; i < POLLS_MAX && status(device); i++)
		continue;
	device->next_avail = ring->avail.index = ring->used.index = 0;
}

void device_negotiate(struct device *device)
{
	device_reset(device);
	add_status(device, VIRTIO_CONFIG_S_ACKNOWLEDGE);
	add_status(device, VIRTIO_CONFIG_S_DRIVER);
	WRITE(device, VIRTIO_PCI_COMMON_GF, uint32_t, 1u << VIRTIO_RING_F_INDIRECT_DESC);
	WRITE(device, VIRTIO_PCI_COMMON_GFSELECT, uint32_t, 1);
	WRITE(device, VIRTIO_PCI_COMMON_GF, uint32_t, 1u << (VIRTIO_F_VERSION_1 - 32));
	add_status(device, VIRTIO_CONFIG_S_FEATURES_OK);
	WRITE(device, VIRTIO_PCI_COMMON_Q_SELECT, uint16_t, transmits(device));
	WRITE(device, VIRTIO_PCI_COMMON_Q_SIZE, uint16_t, QUEUE_SIZE);
	WRITE(device, VIRTIO_PCI_COMMON_Q_DESCLO, uint32_t, (uintptr_t)ring->desc);
	WRITE(device, VIRTIO_PCI_COMMON_Q_AVAILLO, uint32_t, (uintptr_t)&ring->avail);
	WRITE(device, VIRTIO_PCI_COMMON_Q_USEDLO, uint32_t, (uintptr_t)&ring->used);
}

void device_go_live(struct device *device)
{
	WRITE(device, VIRTIO_PCI_COMMON_Q_ENABLE, uint16_t, 1);
	add_status(device, VIRTIO_CONFIG_S_DRIVER_OK);
}

void device_start(struct device *device)
{
	device_negotiate(device);
	device_go_live(device);
}

/* All zeros are a read of sector 0, a frame to nobody, or a vsock packet that is dropped. */
void device_prepare_request(const struct device *device)
{
	static volatile uint64_t header[2];
	static uint8_t body[513];
	uint16_t header_flags = device->id == VIRTIO_ID_RNG ? VRING_DESC_F_WRITE : 0;
	uint16_t body_flags = transmits(device) ? 0 : VRING_DESC_F_WRITE;

	header[0] = header[1] = 0;
	ring->desc[0] = (struct vring_desc){ (uintptr_t)header, sizeof(header),
					     header_flags | VRING_DESC_F_NEXT, 1 };
	ring->desc[1] = (struct vring_desc){ (uintptr_t)body, sizeof(body), body_flags, 0 };
	ring->avail.ring[device->next_avail % QUEUE_SIZE] = 0;
}

enum outcome device_submit(struct device *device)
{
	ring->avail.index = ++device->next_avail;
	WRITE(device, BAR_NOTIFY, uint16_t, transmits(device));
	for (unsigned i = 0; i < POLLS_MAX; i++) {
		if (status(device) & VIRTIO_CONFIG_S_NEEDS_RESET)
			return STOPPED;
		if (ring->used.index == device->next_avail)
			return ANSWERED;
	}
	return SILENT;
}
