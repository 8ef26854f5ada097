/* ACPI tables for a "hardware-reduced" PC: no PIC, PIT, RTC or power management. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* What the guest writes to the sleep port to power off: sleep type 5, and SLP_EN. */
#define ACPI_SLEEP_TYPE_OFF 5
#define ACPI_POWER_OFF_VALUE (ACPI_SLEEP_TYPE_OFF << 2 | 1 << 5)

struct acpi_machine {
	unsigned cpu_count;
	uint32_t lapic_address, ioapic_address;
	bool has_pci;
	uint32_t ecam_address, ecam_size;
	uint32_t pci_window_address, pci_window_size;
	/* Of the first virtio-mmio device. The others follow it. */
	uint32_t mmio_count, mmio_address, mmio_size, mmio_irq;
	uint16_t serial_port, serial_irq;
	uint16_t keyboard_port, keyboard_irq;	     /* with no port, there is none */
	uint32_t generation_address, generation_irq; /* with no address, there is no VMGenID */
	uint16_t sleep_port, panic_port, reset_port;
	uint8_t reset_value;
};

/* Makes all the tables, as they are to lie at address. The RSDP comes first. */
void acpi_build(struct buffer *out, uint64_t address, const struct acpi_machine *machine);
