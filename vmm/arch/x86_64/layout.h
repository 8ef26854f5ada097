/* Where things are in an x86-64 guest. Snapshots depend on these, so they never change. */
#pragma once

#include "lib/base/macros.h"

/* Below 1 MiB: what the kernel is handed. */
#define GDT_ADDRESS 0x500
#define PVH_INFO_ADDRESS 0x6000
#define ZERO_PAGE_ADDRESS 0x7000
#define BOOT_STACK_TOP 0x8ff0
#define PAGE_TABLES_ADDRESS 0x9000
#define COMMAND_LINE_ADDRESS 0x20000
#define COMMAND_LINE_MAX 2047
#define LOW_RAM_END 0x9fc00
#define GENERATION_ADDRESS 0xdf000
#define ACPI_ADDRESS 0xe0000
#define MP_TABLE_ADDRESS 0xf0000
#define RESET_VECTOR_ADDRESS 0xffff0
#define HIGH_RAM_START MIB

/* RAM stops at the hole and goes on at 4 GiB. */
#define HOLE_START 0xc0000000u
#define HOLE_END (4 * GIB)
#define PCI_WINDOW_ADDRESS HOLE_START
#define ECAM_ADDRESS 0xe0000000u
#define VIRTIO_MMIO_ADDRESS 0xe1000000u
#define IOAPIC_ADDRESS 0xfec00000u
#define LAPIC_ADDRESS 0xfee00000u
/* Intel CPUs without "unrestricted guest" need these pages to run real and unpaged code. */
#define IDENTITY_MAP_ADDRESS 0xfffbc000u
#define TSS_ADDRESS 0xfffbd000u

#define SERIAL_PORT 0x3f8
#define SERIAL_IRQ 4
#define GENERATION_IRQ 3
#define FIRST_DEVICE_IRQ 5
#define KEYBOARD_PORT 0x60
#define KEYBOARD_IRQ 1
#define PCI_ADDRESS_PORT 0xcf8
#define PCI_DATA_PORT 0xcfc
#define PANIC_PORT 0x505
#define SLEEP_PORT 0x600
/* The keyboard controller's reset command, which is also our ACPI reset register. */
#define RESET_PORT 0x64
#define RESET_VALUE 0xfe
