/* The device tree of an arm64 guest. A pin is the number of one of the GIC's shared interrupts. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"

#define DEVICE_TREE_MAX (64 * KIB)

struct tree_range {
	uint64_t address, size;
};

struct tree_machine {
	const char *command_line;
	unsigned cpu_count;
	const uint32_t *affinities;
	struct tree_range ram, initrd, distributor, redistributors, rtc, serial;
	uint32_t serial_pin;

	struct tree_range generation_id; /* outside ram; with no size, there is none */
	uint32_t generation_pin;

	bool has_pci;
	struct tree_range msi_frame, ecam, pci_window;

	/* Each further virtio-mmio device has the next range and the next pin. */
	unsigned mmio_count;
	struct tree_range first_mmio;
	uint32_t first_mmio_pin;
};

/* tree has DEVICE_TREE_MAX bytes, and is aligned to 8. */
void device_tree_build(void *tree, const struct tree_machine *machine);
