/* Field offsets and sizes are those of ACPI 6.5, section 5.2. */
#include "firmware/acpi.h"

#include <stdio.h>
#include <string.h>

#include "firmware/aml.h"

#define OEM_ID "SNDBXR"
#define RSDP_SIZE 36
#define NOTIFY_CHANGED 0x80

enum {
	BOOT_HAS_8042 = 1 << 1,
	BOOT_NO_VGA = 1 << 2,
	BOOT_NO_CMOS_RTC = 1 << 5,
	FADT_NO_POWER_BUTTON = 1 << 4,
	FADT_NO_SLEEP_BUTTON = 1 << 5,
	FADT_HAS_RESET_REGISTER = 1 << 10,
	FADT_HARDWARE_REDUCED = 1 << 20,
};

static size_t begin_table(struct buffer *out, const char *signature, uint8_t revision)
{
	pad_to(out, ALIGN_UP(out->len, 16));

	size_t start = out->len;

	buffer_append(out, signature, 4);
	put_integer(out, 0, 4); /* length */
	put_integer(out, revision, 1);
	put_integer(out, 0, 1); /* checksum */
	buffer_append(out, OEM_ID "SANDBOXR", 14);
	put_integer(out, 1, 4);
	buffer_append(out, "SBXV", 4);
	put_integer(out, 1, 4);
	return start;
}

static size_t end_table(struct buffer *out, size_t start)
{
	uint32_t len = out->len - start;

	memcpy(out->data + start + 4, &len, sizeof(len));
	out->data[start + 9] = checksum(out->data + start, len);
	return start;
}

static void put_device(struct buffer *out, const char *name, const char *hardware_id,
		       uint8_t number, struct buffer *resources)
{
	size_t device = aml_begin_device(out, name);

	aml_name_string(out, "_HID", hardware_id);
	aml_name_byte(out, "_UID", number);
	aml_current_resources(out, resources);
	aml_end(out, device);
}

static void put_pci_host(struct buffer *out, const struct acpi_machine *machine)
{
	struct buffer resources = { 0 };

	resource_bus_zero(&resources);
	resource_ports(&resources, 0xcf8, 8);
	resource_memory_window(&resources, machine->pci_window_address, machine->pci_window_size);
	put_device(out, "PCI0", "PNP0A03", 0, &resources);

	/* Linux trusts the MCFG only if its range is also a motherboard resource. */
	resource_memory(&resources, machine->ecam_address, machine->ecam_size);
	put_device(out, "ECAM", "PNP0C02", 0, &resources);
}

/* Microsoft's VM generation counter, and a generic event device whose one event is its change. */
static void put_generation_id(struct buffer *out, const struct acpi_machine *machine)
{
	struct buffer resources = { 0 };
	size_t counter = aml_begin_device(out, "VGEN");

	aml_name_string(out, "_HID", "VMGENCTR");
	aml_name_string(out, "_CID", "VM_Gen_Counter");
	aml_name_package(out, "ADDR", (const uint32_t[]){ machine->generation_address, 0 }, 2);
	aml_end(out, counter);

	size_t events = aml_begin_device(out, "GED_");

	aml_name_string(out, "_HID", "ACPI0013");
	resource_edge_interrupt(&resources, machine->generation_irq);
	aml_current_resources(out, &resources);

	size_t handler = aml_begin_method(out, "_EVT", 1);

	aml_notify(out, "VGEN", NOTIFY_CHANGED);
	aml_end(out, handler);
	aml_end(out, events);
}

static size_t put_dsdt(struct buffer *out, const struct acpi_machine *machine)
{
	size_t table = begin_table(out, "DSDT", 2);
	size_t scope = aml_begin_scope(out, "\\_SB_");
	struct buffer resources = { 0 };
	char name[8];

	if (machine->has_pci)
		put_pci_host(out, machine);
	for (uint8_t i = 0; i < machine->mmio_count; i++) {
		snprintf(name, sizeof(name), "V%03u", i);
		resource_memory(&resources, machine->mmio_address + i * machine->mmio_size,
				machine->mmio_size);
		resource_edge_interrupt(&resources, machine->mmio_irq + i);
		put_device(out, name, "LNRO0005", i, &resources);
	}
	if (machine->keyboard_port) {
		resource_ports(&resources, machine->keyboard_port, 1);
		resource_ports(&resources, machine->keyboard_port + 4, 1);
		resource_edge_interrupt(&resources, machine->keyboard_irq);
		put_device(out, "KBD_", "PNP0303", 0, &resources);
	}

	if (machine->generation_address)
		put_generation_id(out, machine);

	resource_ports(&resources, machine->serial_port, 8);
	resource_edge_interrupt(&resources, machine->serial_irq);
	put_device(out, "COM1", "PNP0501", 0, &resources);

	resource_ports(&resources, machine->panic_port, 1);
	put_device(out, "PANC", "QEMU0001", 0, &resources); /* what Linux's pvpanic binds to */

	aml_end(out, scope);
	aml_name_package(out, "_S5_", (const uint32_t[]){ ACPI_SLEEP_TYPE_OFF, 0 }, 2);
	return end_table(out, table);
}

static void put_port_register(struct buffer *out, uint16_t port)
{
	buffer_append(out, (const uint8_t[]){ 1 /* I/O */, 8 /* bits */, 0, 1 /* by byte */ }, 4);
	put_integer(out, port, 8);
}

static size_t put_fadt(struct buffer *out, const struct acpi_machine *machine, uint64_t dsdt)
{
	size_t table = begin_table(out, "FACP", 6);

	pad_to(out, table + 109);
	put_integer(out,
		    BOOT_NO_VGA | BOOT_NO_CMOS_RTC | (machine->keyboard_port ? BOOT_HAS_8042 : 0),
		    3);
	put_integer(out,
		    FADT_NO_POWER_BUTTON | FADT_NO_SLEEP_BUTTON | FADT_HAS_RESET_REGISTER |
			    FADT_HARDWARE_REDUCED,
		    4);
	put_port_register(out, machine->reset_port);
	put_integer(out, machine->reset_value, 1);
	pad_to(out, table + 140);
	put_integer(out, dsdt, 8);
	pad_to(out, table + 244);
	put_port_register(out, machine->sleep_port); /* control */
	put_port_register(out, machine->sleep_port); /* status */
	pad_to(out, table + 276);
	return end_table(out, table);
}

static size_t put_madt(struct buffer *out, const struct acpi_machine *machine)
{
	size_t table = begin_table(out, "APIC", 5);

	put_integer(out, machine->lapic_address, 4);
	put_integer(out, 0, 4); /* no PIC */
	for (unsigned cpu = 0; cpu < machine->cpu_count; cpu++) {
		buffer_append(out, (const uint8_t[]){ 0 /* local APIC */, 8, cpu, cpu }, 4);
		put_integer(out, 1, 4); /* enabled */
	}
	buffer_append(out, (const uint8_t[]){ 1 /* I/O APIC */, 12, 0, 0 }, 4);
	put_integer(out, machine->ioapic_address, 4);
	put_integer(out, 0, 4); /* its first interrupt */
	return end_table(out, table);
}

static size_t put_mcfg(struct buffer *out, const struct acpi_machine *machine)
{
	size_t table = begin_table(out, "MCFG", 1);

	put_integer(out, 0, 8);
	put_integer(out, machine->ecam_address, 8);
	put_integer(out, 0, 8); /* segment 0, buses 0 to 0 */
	return end_table(out, table);
}

static void fill_in_rsdp(struct buffer *out, uint64_t xsdt)
{
	autobuffer struct buffer rsdp = { 0 };

	buffer_append(&rsdp, "RSD PTR \0" OEM_ID "\2", 16);
	put_integer(&rsdp, 0, 4); /* no RSDT */
	put_integer(&rsdp, RSDP_SIZE, 4);
	put_integer(&rsdp, xsdt, 8);
	pad_to(&rsdp, RSDP_SIZE);
	rsdp.data[8] = checksum(rsdp.data, 20);
	rsdp.data[32] = checksum(rsdp.data, RSDP_SIZE);
	memcpy(out->data, rsdp.data, RSDP_SIZE);
}

void acpi_build(struct buffer *out, uint64_t address, const struct acpi_machine *machine)
{
	pad_to(out, RSDP_SIZE);

	size_t dsdt = put_dsdt(out, machine);
	size_t fadt = put_fadt(out, machine, address + dsdt);
	size_t madt = put_madt(out, machine);
	size_t mcfg = machine->has_pci ? put_mcfg(out, machine) : 0;
	size_t xsdt = begin_table(out, "XSDT", 1);

	put_integer(out, address + fadt, 8);
	put_integer(out, address + madt, 8);
	if (mcfg)
		put_integer(out, address + mcfg, 8);
	fill_in_rsdp(out, address + end_table(out, xsdt));
}
