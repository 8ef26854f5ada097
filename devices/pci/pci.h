/* One PCI bus of single-function devices, each with at most one 32-bit memory BAR. */
#pragma once

#include <linux/pci_regs.h>

#include "devices/base/board.h"
#include "devices/base/state.h"

#define PCI_SLOTS 32
#define PCI_BAR_SIZE 0x8000u
#define PCI_ECAM_SIZE (1u << 20)

struct pci_function;

struct pci_function_ops {
	void (*access_bar)(struct pci_function *function, const struct access *access);
	/* Runs before a read of configuration space, and after a write. */
	void (*config_accessed)(struct pci_function *function, const struct access *access);
};

struct pci_function {
	const struct pci_function_ops *ops;
	uint8_t config[PCI_CFG_SPACE_SIZE];
	uint8_t writable[PCI_CFG_SPACE_SIZE]; /* a mask for each byte of config */
	unsigned last_capability;
	unsigned free_offset;
};

struct pci_bus {
	struct pci_function host_bridge;
	struct pci_function *slots[PCI_SLOTS];
	unsigned slot_count;
	uint32_t window_base;
};

struct pci_identity {
	uint16_t vendor, device;
	uint32_t class_code;
	uint8_t revision;
};

void pci_function_init(struct pci_function *function, const struct pci_function_ops *ops,
		       const struct pci_identity *identity);
/* Copies a capability in, links it, and gives its offset. */
unsigned pci_add_capability(struct pci_function *function, const void *capability, size_t size);
uint32_t pci_config_get(const struct pci_function *function, unsigned offset, unsigned len);
/* Where the BAR answers, or 0 while memory decoding is off. */
uint64_t pci_bar_address(const struct pci_function *function);
void pci_function_transfer(struct pci_function *function, struct state *state);

void pci_bus_init(struct pci_bus *bus, uint32_t window_base);
/* Takes the next slot, and places the BAR as firmware would. */
int pci_bus_add(struct pci_bus *bus, struct pci_function *function, struct error *err);
/* The offset is as in ECAM: bus << 20 | slot << 15 | function << 12 | register. */
void pci_bus_access_config(struct pci_bus *bus, const struct access *access);
/* The offset is a guest address. False if no BAR covers it. */
bool pci_bus_access_memory(struct pci_bus *bus, const struct access *access);
