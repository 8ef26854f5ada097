/* What firmware and a boot loader would do: tables in low memory, and the first vCPU's state. */
#include <asm/processor-flags.h>
#include <string.h>

#include "firmware/acpi.h"
#include "firmware/mp_table.h"
#include "lib/base/cleanup.h"
#include "vmm/arch/x86_64/baseline.h"
#include "vmm/arch/x86_64/layout.h"
#include "vmm/arch/x86_64/loader.h"
#include "vmm/arch/x86_64/machine.h"
#include "vmm/arch/x86_64/msr.h"

#define E820_RAM 1
#define E820_RESERVED 2
#define MEMORY_MAP_MAX 5
#define EFER_LONG_MODE (BIT(8) | BIT(10))

/* The 64-bit boot protocol asks for code at selector 0x10 and data at 0x18. */
enum {
	SELECTOR_CODE = 0x10,
	SELECTOR_DATA = 0x18,
	SELECTOR_TSS = 0x20,
	GDT_ENTRIES = 6
};

/* Xen's hvm_start_info, version 1, with the lists that it points to. */
struct pvh_info {
	uint32_t magic, version, flags, module_count;
	uint64_t modules_address, command_line_address, rsdp_address, memory_map_address;
	uint32_t memory_map_count, reserved;
	struct {
		uint64_t address, size, command_line_address, reserved;
	} initrd;
	struct memory_range {
		uint64_t address, size;
		uint32_t type, reserved;
	} memory_map[MEMORY_MAP_MAX];
};

/* Only for fixed addresses below 1 MiB, which a guest that holds a kernel has. */
static void put(const struct ram *ram, uint64_t address, const void *data, size_t len)
{
	void *host = ram_span(ram, address, len);

	if (!host)
		abort();
	memcpy(host, data, len);
}

static unsigned describe_memory(const struct ram *ram, struct memory_range map[MEMORY_MAP_MAX])
{
	const struct ram_region *low = &ram->regions[0], *high = &ram->regions[1];

	map[0] = (struct memory_range){ 0, LOW_RAM_END, .type = E820_RAM };
	map[1] = (struct memory_range){ LOW_RAM_END, HIGH_RAM_START - LOW_RAM_END,
					.type = E820_RESERVED };
	map[2] = (struct memory_range){ HIGH_RAM_START, low->size - HIGH_RAM_START,
					.type = E820_RAM };
	map[3] = (struct memory_range){ ECAM_ADDRESS, PCI_ECAM_SIZE, .type = E820_RESERVED };
	map[4] = (struct memory_range){ high->base, high->size, .type = E820_RAM };
	return high->size ? 5 : 4;
}

static void put_pvh_info(const struct ram *ram, const struct loaded_kernel *kernel)
{
	struct pvh_info info = {
		.magic = 0x336ec578,
		.version = 1,
		.module_count = kernel->initrd_size != 0,
		.modules_address = PVH_INFO_ADDRESS + offsetof(struct pvh_info, initrd),
		.command_line_address = COMMAND_LINE_ADDRESS,
		.rsdp_address = ACPI_ADDRESS,
		.memory_map_address = PVH_INFO_ADDRESS + offsetof(struct pvh_info, memory_map),
		.initrd = { .address = kernel->initrd_address, .size = kernel->initrd_size },
	};

	info.memory_map_count = describe_memory(ram, info.memory_map);
	put(ram, PVH_INFO_ADDRESS, &info, sizeof(info));
}

static void put_zero_page(const struct ram *ram, const struct loaded_kernel *kernel)
{
	struct boot_params params = { .hdr = kernel->header, .acpi_rsdp_addr = ACPI_ADDRESS };
	struct memory_range map[MEMORY_MAP_MAX];

	params.hdr.boot_flag = 0xaa55;
	params.hdr.header = 0x53726448;
	params.hdr.type_of_loader = 0xff;
	params.hdr.cmd_line_ptr = COMMAND_LINE_ADDRESS;
	params.hdr.ramdisk_image = kernel->initrd_address;
	params.hdr.ramdisk_size = kernel->initrd_size;
	params.e820_entries = describe_memory(ram, map);
	for (unsigned i = 0; i < params.e820_entries; i++)
		params.e820_table[i] =
			(struct boot_e820_entry){ map[i].address, map[i].size, map[i].type };
	put(ram, ZERO_PAGE_ADDRESS, &params, sizeof(params));
}

/* The first 4 GiB, mapped to themselves in 2 MiB pages. */
static void put_page_tables(const struct ram *ram)
{
	const uint64_t writable = 3, large = 0x80;
	const uint64_t pdpt = PAGE_TABLES_ADDRESS + 4096, directories = pdpt + 4096;

	put(ram, PAGE_TABLES_ADDRESS, &(uint64_t){ pdpt | writable }, 8);
	for (uint64_t i = 0; i < 4; i++)
		put(ram, pdpt + 8 * i, &(uint64_t){ (directories + 4096 * i) | writable }, 8);
	for (uint64_t i = 0; i < 4 * 512; i++)
		put(ram, directories + 8 * i, &(uint64_t){ i * 2 * MIB | writable | large }, 8);
}

static void put_firmware(const struct vm *vm)
{
	/* Linux reboots a machine like this by jumping to the reset vector: mov, out, hlt. */
	static const uint8_t reset[] = { 0xb0, RESET_VALUE, 0xe6, RESET_PORT, 0xf4 };
	autobuffer struct buffer tables = { 0 }, mp_table = { 0 };
	struct acpi_machine machine = {
		.has_pci = vm->config->uses_pci,
		.mmio_count = vm->config->uses_pci ? 0 : vm->device_count,
		.mmio_address = VIRTIO_MMIO_ADDRESS,
		.mmio_size = VIRTIO_MMIO_SIZE,
		.mmio_irq = FIRST_DEVICE_IRQ,
		.keyboard_port = vm->config->has_keyboard ? KEYBOARD_PORT : 0,
		.keyboard_irq = KEYBOARD_IRQ,
		.generation_address = vm->config->machine.has_vmgenid ? GENERATION_ADDRESS : 0,
		.generation_irq = GENERATION_IRQ,
		.cpu_count = vm->cpus.count,
		.lapic_address = LAPIC_ADDRESS,
		.ioapic_address = IOAPIC_ADDRESS,
		.ecam_address = ECAM_ADDRESS,
		.ecam_size = PCI_ECAM_SIZE,
		.pci_window_address = PCI_WINDOW_ADDRESS,
		.pci_window_size = ECAM_ADDRESS - PCI_WINDOW_ADDRESS,
		.serial_port = SERIAL_PORT,
		.serial_irq = SERIAL_IRQ,
		.sleep_port = SLEEP_PORT,
		.panic_port = PANIC_PORT,
		.reset_port = RESET_PORT,
		.reset_value = RESET_VALUE,
	};

	acpi_build(&tables, ACPI_ADDRESS, &machine);
	put(&vm->board.ram, ACPI_ADDRESS, tables.data, tables.len);
	mp_table_build(&mp_table, MP_TABLE_ADDRESS, &machine);
	put(&vm->board.ram, MP_TABLE_ADDRESS, mp_table.data, mp_table.len);
	put(&vm->board.ram, RESET_VECTOR_ADDRESS, reset, sizeof(reset));
}

/*
 * VMX checks these on entry where SVM does not (Intel SDM, "Checks on Guest Segment Registers"):
 * types are marked accessed, granularity agrees with the limit, and TR is a present, busy TSS.
 */
static void set_segments(const struct ram *ram, struct kvm_sregs *sregs, bool long_mode)
{
	struct kvm_segment flat = { .limit = UINT32_MAX, .present = 1, .s = 1, .db = 1, .g = 1 };
	uint64_t gdt[GDT_ENTRIES] = {
		[SELECTOR_CODE / 8] = long_mode ? 0x00af9b000000ffff : 0x00cf9b000000ffff,
		[SELECTOR_DATA / 8] = 0x00cf93000000ffff,
		[SELECTOR_TSS / 8] = 0x00008b0000000067,
	};

	put(ram, GDT_ADDRESS, gdt, sizeof(gdt));
	sregs->gdt = (struct kvm_dtable){ .base = GDT_ADDRESS, .limit = sizeof(gdt) - 1 };
	sregs->idt = (struct kvm_dtable){ 0 };
	sregs->cs = flat;
	sregs->cs.selector = SELECTOR_CODE;
	sregs->cs.type = 11;
	sregs->cs.l = long_mode;
	sregs->cs.db = !long_mode;
	flat.selector = SELECTOR_DATA;
	flat.type = 3;
	sregs->ds = sregs->es = sregs->fs = sregs->gs = sregs->ss = flat;
	sregs->tr = (struct kvm_segment){
		.limit = 0x67, .selector = SELECTOR_TSS, .type = 11, .present = 1
	};
	sregs->ldt = (struct kvm_segment){ .unusable = 1 };
}

static int enter_kernel(struct vm *vm, const struct loaded_kernel *kernel, struct error *err)
{
	const struct ram *ram = &vm->board.ram;
	struct kvm_regs regs = { .rip = kernel->entry, .rsp = BOOT_STACK_TOP, .rflags = 2 };
	struct kvm_sregs sregs;
	int fd = vm->cpus.vcpus[0].fd;

	if (kvm_call(fd, KVM_GET_SREGS, &sregs, err) < 0)
		return -1;
	set_segments(ram, &sregs, !kernel->is_pvh);
	sregs.cr0 = X86_CR0_PE | X86_CR0_ET;
	if (kernel->is_pvh) {
		put_pvh_info(ram, kernel);
		regs.rbx = PVH_INFO_ADDRESS;
	} else {
		put_zero_page(ram, kernel);
		put_page_tables(ram);
		regs.rsi = ZERO_PAGE_ADDRESS;
		sregs.cr0 |= X86_CR0_PG | X86_CR0_NE;
		sregs.cr3 = PAGE_TABLES_ADDRESS;
		sregs.cr4 = X86_CR4_PAE;
		sregs.efer = EFER_LONG_MODE;
	}
	if (kvm_call(fd, KVM_SET_SREGS, &sregs, err) < 0)
		return -1;
	return kvm_call(fd, KVM_SET_REGS, &regs, err);
}

static int set_up_vcpus(struct vm *vm, struct error *err)
{
	autofree struct kvm_cpuid2 *supported = cpuid_supported(vm->host->kvm_fd, err);
	const struct ram_region *high = &vm->board.ram.regions[1];

	enum cpu_baseline baseline = vm->config->machine.baseline;

	if (!supported || baseline_apply(supported, baseline, err) < 0)
		return -1;
	if (high->base + high->size > BIT(cpuid_physical_address_bits(supported)))
		return error_set(err, 0,
				 "this CPU cannot address that much; lower \"mem_size_mib\"");
	for (unsigned i = 0; i < vm->cpus.count; i++) {
		vm->arch->cpuids[i] = cpuid_for_vcpu(supported, &vm->config->machine, i);
		if (kvm_call(vm->cpus.vcpus[i].fd, KVM_SET_CPUID2, vm->arch->cpuids[i], err) < 0 ||
		    msr_set_boot_values(vm->cpus.vcpus[i].fd, baseline != BASELINE_NONE, err) < 0)
			return -1;
	}
	return 0;
}

void arch_add_boot_args(const struct vm *vm, struct buffer *line)
{
	for (unsigned i = 0; !vm->config->uses_pci && i < vm->device_count; i++)
		buffer_printf(line, " virtio_mmio.device=4K@%#x:%u",
			      VIRTIO_MMIO_ADDRESS + i * VIRTIO_MMIO_SIZE, FIRST_DEVICE_IRQ + i);
}

int arch_boot(struct vm *vm, const char *command_line, struct error *err)
{
	const struct boot_config *boot = &vm->config->boot;
	const struct ram *ram = &vm->board.ram;
	struct loaded_kernel kernel;

	if (strlen(command_line) > COMMAND_LINE_MAX)
		return error_set(err, 0,
				 "with the devices, the kernel's command line has %zu bytes too "
				 "many; shorten \"boot_args\"",
				 strlen(command_line) - COMMAND_LINE_MAX);
	if (loader_load_kernel(ram, boot->kernel.fd, &kernel, err) < 0)
		return error_prefix(err, "load the kernel %s", boot->kernel.path ?: "descriptor");
	if (boot->initrd.fd >= 0 && loader_load_initrd(ram, boot->initrd.fd, &kernel, err) < 0)
		return error_prefix(err, "load the initrd %s", boot->initrd.path ?: "descriptor");
	put(ram, COMMAND_LINE_ADDRESS, command_line, strlen(command_line) + 1);
	put_firmware(vm);
	return set_up_vcpus(vm, err) < 0 ? -1 : enter_kernel(vm, &kernel, err);
}
