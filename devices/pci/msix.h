/* An MSI-X table (PCI Local Bus 3.0, section 6.8.2). Each vector has a line of the board. */
#pragma once

#include "devices/pci/pci.h"

#define MSIX_VECTORS_MAX 32

struct msix_entry {
	uint64_t address;
	uint32_t data;
	uint32_t control;
};

struct msix {
	struct board *board;
	struct pci_function *function;
	unsigned capability;
	unsigned count;
	struct msix_entry table[MSIX_VECTORS_MAX];
	unsigned lines[MSIX_VECTORS_MAX];
	uint64_t pending;
};

int msix_init(struct msix *msix, struct board *board, struct pci_function *function, unsigned count,
	      uint32_t table_offset, uint32_t pending_offset, struct error *err);
bool msix_is_enabled(const struct msix *msix);
/* A vector that does not exist is ignored; a masked one is left pending. */
void msix_raise(struct msix *msix, unsigned vector);
/* After a change to the capability: routes what is unmasked, and delivers what was pending. */
void msix_update(struct msix *msix);
void msix_access_table(struct msix *msix, const struct access *access);
void msix_access_pending(struct msix *msix, const struct access *access);
void msix_transfer(struct msix *msix, struct state *state);
