/* The nodes follow Linux's Documentation/devicetree/bindings. */
#include "firmware/device_tree.h"

#include <inttypes.h>
#include <libfdt.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/random.h"

enum {
	HANDLE_GIC = 1,
	HANDLE_MSI_FRAME,
	HANDLE_CLOCK,
};

/* An interrupt is three cells: its kind, its number and its trigger. */
#define SHARED_EDGE(pin) 0, (pin), 1
#define PRIVATE_LEVEL(number) 1, (number), 4
#define HALVES(value) (uint32_t)((value) >> 32), (uint32_t)(value)
#define RANGE(range) HALVES((range).address), HALVES((range).size)
#define PCI_MEMORY_32 0x02000000
#define SERIAL_HZ 1843200
#define BUS_HZ 24000000

#define put_cells(tree, name, ...)                              \
	put_cell_array(tree, name, (uint32_t[]){ __VA_ARGS__ }, \
		       ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ })))
/* A literal, in which NULs may part several strings. */
#define put_strings(tree, name, literal) must(fdt_property(tree, name, literal, sizeof(literal)))

/* The largest machine takes a fraction of the room, so only a mistake of ours can fail. */
static void must(int result)
{
	if (result < 0)
		abort();
}

static void put_cell_array(void *tree, const char *name, uint32_t *cells, size_t count)
{
	for (size_t i = 0; i < count; i++)
		cells[i] = cpu_to_fdt32(cells[i]);
	must(fdt_property(tree, name, cells, count * sizeof(*cells)));
}

static void put_flag(void *tree, const char *name)
{
	must(fdt_property(tree, name, "", 0));
}

static void put_cell_counts(void *tree, uint32_t for_addresses, uint32_t for_sizes)
{
	put_cells(tree, "#address-cells", for_addresses);
	put_cells(tree, "#size-cells", for_sizes);
}

static void begin_node_at(void *tree, const char *kind, uint64_t address)
{
	char name[64];

	snprintf(name, sizeof(name), "%s@%" PRIx64, kind, address);
	must(fdt_begin_node(tree, name));
}

static void begin_device(void *tree, const char *kind, struct tree_range range)
{
	begin_node_at(tree, kind, range.address);
	put_cells(tree, "reg", RANGE(range));
}

static void put_chosen(void *tree, const struct tree_machine *machine)
{
	uint64_t seeds[5];
	char console[32];

	random_bytes(seeds, sizeof(seeds));
	snprintf(console, sizeof(console), "/serial@%" PRIx64, machine->serial.address);
	must(fdt_begin_node(tree, "chosen"));
	must(fdt_property_string(tree, "bootargs", machine->command_line));
	must(fdt_property_string(tree, "stdout-path", console));
	must(fdt_property_u64(tree, "kaslr-seed", seeds[0]));
	must(fdt_property(tree, "rng-seed", seeds + 1, sizeof(seeds) - sizeof(seeds[0])));
	if (machine->initrd.size) {
		put_cells(tree, "linux,initrd-start", HALVES(machine->initrd.address));
		put_cells(tree, "linux,initrd-end",
			  HALVES(machine->initrd.address + machine->initrd.size));
	}
	must(fdt_end_node(tree));
}

static void put_cpus(void *tree, const struct tree_machine *machine)
{
	must(fdt_begin_node(tree, "cpus"));
	put_cell_counts(tree, 1, 0);
	for (unsigned i = 0; i < machine->cpu_count; i++) {
		begin_node_at(tree, "cpu", machine->affinities[i]);
		put_strings(tree, "device_type", "cpu");
		put_strings(tree, "compatible", "arm,armv8");
		put_strings(tree, "enable-method", "psci");
		put_cells(tree, "reg", machine->affinities[i]);
		must(fdt_end_node(tree));
	}
	must(fdt_end_node(tree));

	must(fdt_begin_node(tree, "psci"));
	put_strings(tree, "compatible", "arm,psci-1.0\0arm,psci-0.2");
	put_strings(tree, "method", "hvc");
	must(fdt_end_node(tree));

	/* Secure, physical, virtual and hypervisor, on the interrupts that KVM gives them. */
	must(fdt_begin_node(tree, "timer"));
	put_strings(tree, "compatible", "arm,armv8-timer");
	put_cells(tree, "interrupts", PRIVATE_LEVEL(13), PRIVATE_LEVEL(14), PRIVATE_LEVEL(11),
		  PRIVATE_LEVEL(10));
	put_flag(tree, "always-on");
	must(fdt_end_node(tree));
}

static void put_gic(void *tree, const struct tree_machine *machine)
{
	begin_node_at(tree, "interrupt-controller", machine->distributor.address);
	put_strings(tree, "compatible", "arm,gic-v3");
	put_cells(tree, "reg", RANGE(machine->distributor), RANGE(machine->redistributors));
	put_flag(tree, "interrupt-controller");
	put_cells(tree, "#interrupt-cells", 3);
	put_cells(tree, "phandle", HANDLE_GIC);
	put_cell_counts(tree, 2, 2);
	put_flag(tree, "ranges");
	if (machine->has_pci) {
		begin_device(tree, "msi-controller", machine->msi_frame);
		put_strings(tree, "compatible", "arm,gic-v2m-frame");
		put_flag(tree, "msi-controller");
		put_cells(tree, "phandle", HANDLE_MSI_FRAME);
		must(fdt_end_node(tree));
	}
	must(fdt_end_node(tree));
}

static void put_serial_and_rtc(void *tree, const struct tree_machine *machine)
{
	begin_device(tree, "serial", machine->serial);
	put_strings(tree, "compatible", "ns16550a");
	put_cells(tree, "clock-frequency", SERIAL_HZ);
	put_cells(tree, "interrupts", SHARED_EDGE(machine->serial_pin));
	must(fdt_end_node(tree));

	/* Linux probes no PrimeCell that lacks a bus clock. */
	must(fdt_begin_node(tree, "bus-clock"));
	put_strings(tree, "compatible", "fixed-clock");
	put_cells(tree, "#clock-cells", 0);
	put_cells(tree, "clock-frequency", BUS_HZ);
	put_cells(tree, "phandle", HANDLE_CLOCK);
	must(fdt_end_node(tree));

	begin_device(tree, "rtc", machine->rtc);
	put_strings(tree, "compatible", "arm,pl031\0arm,primecell");
	put_cells(tree, "clocks", HANDLE_CLOCK);
	put_strings(tree, "clock-names", "apb_pclk");
	must(fdt_end_node(tree));
}

static void put_generation_id(void *tree, const struct tree_machine *machine)
{
	begin_device(tree, "rng", machine->generation_id);
	put_strings(tree, "compatible", "microsoft,vmgenid");
	put_cells(tree, "interrupts", SHARED_EDGE(machine->generation_pin));
	must(fdt_end_node(tree));
}

/* Without dma-coherent, the guest would map its rings uncached, and miss what we write to them. */
static void put_transports(void *tree, const struct tree_machine *machine)
{
	struct tree_range range = machine->first_mmio;

	for (unsigned i = 0; i < machine->mmio_count; i++, range.address += range.size) {
		begin_device(tree, "virtio", range);
		put_strings(tree, "compatible", "virtio,mmio");
		put_cells(tree, "interrupts", SHARED_EDGE(machine->first_mmio_pin + i));
		put_flag(tree, "dma-coherent");
		must(fdt_end_node(tree));
	}
	if (!machine->has_pci)
		return;
	begin_device(tree, "pci", machine->ecam);
	put_strings(tree, "compatible", "pci-host-ecam-generic");
	put_strings(tree, "device_type", "pci");
	put_cell_counts(tree, 3, 2);
	put_cells(tree, "bus-range", 0, 0);
	put_cells(tree, "ranges", PCI_MEMORY_32, HALVES(machine->pci_window.address),
		  RANGE(machine->pci_window));
	put_cells(tree, "msi-parent", HANDLE_MSI_FRAME);
	put_flag(tree, "dma-coherent");
	must(fdt_end_node(tree));
}

void device_tree_build(void *tree, const struct tree_machine *machine)
{
	must(fdt_create(tree, DEVICE_TREE_MAX));
	must(fdt_finish_reservemap(tree));
	must(fdt_begin_node(tree, ""));
	put_strings(tree, "compatible", "linux,dummy-virt");
	put_strings(tree, "model", "Sandboxer");
	put_cell_counts(tree, 2, 2);
	put_cells(tree, "interrupt-parent", HANDLE_GIC);

	begin_device(tree, "memory", machine->ram);
	put_strings(tree, "device_type", "memory");
	must(fdt_end_node(tree));

	put_chosen(tree, machine);
	put_cpus(tree, machine);
	put_gic(tree, machine);
	put_serial_and_rtc(tree, machine);
	if (machine->generation_id.size)
		put_generation_id(tree, machine);
	put_transports(tree, machine);
	must(fdt_end_node(tree));
	must(fdt_finish(tree));
}
