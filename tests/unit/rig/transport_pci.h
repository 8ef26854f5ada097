/* Raw access to the rig's PCI device. */
#pragma once

#include "tests/unit/rig/transport.h"

#define PCI_RIG_WINDOW 0xc0000000u
#define PCI_RIG_SLOT (1u << 15)
#define PCI_RIG_MSI_ADDRESS 0xfee00000u

/* Offsets are from the start of the bus's configuration space. */
uint64_t config_read(struct rig *rig, uint64_t offset, unsigned len);
void config_write(struct rig *rig, uint64_t offset, unsigned len, uint64_t value);
/* Where the device has this capability, or 0. virtio_type counts for PCI_CAP_ID_VNDR only. */
uint64_t config_find_capability(struct rig *rig, uint8_t id, uint8_t virtio_type);

/* Offsets are from the start of the BAR, wherever that is now. */
uint64_t bar_read(struct rig *rig, uint64_t offset, unsigned len);
void bar_write(struct rig *rig, uint64_t offset, unsigned len, uint64_t value);
