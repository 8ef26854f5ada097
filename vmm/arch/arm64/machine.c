/* The board around the CPUs. Power and reset go through PSCI, which KVM answers. */
#include "vmm/arch/arm64/machine.h"

#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "vmm/arch/arm64/cpu.h"
#include "vmm/arch/arm64/gic.h"
#include "vmm/arch/arm64/layout.h"
#include "vmm/arch/arm64/rtc.h"
#include "vmm/vm/vm_devices.h"

#define MMIO_WINDOW_SIZE (VM_DEVICES_MAX * VIRTIO_MMIO_SIZE)
#define REDISTRIBUTORS_SIZE (VCPUS_MAX * REDISTRIBUTOR_SIZE)

_Static_assert(FIRST_DEVICE_PIN + VM_DEVICES_MAX <= GENERATION_PIN, "a pin for every device");

const char arch_name[8] = "arm64";
const char arch_default_boot_args[] = "console=ttyS0 panic=-1";
const uint32_t arch_pin_count = WIRED_PINS;
const uint32_t arch_pin_chip = 0;
const uint32_t arch_serial_pin = SERIAL_PIN;
const uint32_t arch_first_device_pin = FIRST_DEVICE_PIN;
const uint32_t arch_generation_irq =
	KVM_ARM_IRQ_TYPE_SPI << KVM_ARM_IRQ_TYPE_SHIFT | (PRIVATE_INTERRUPTS + GENERATION_PIN);
const uint32_t arch_pci_window = PCI_WINDOW_ADDRESS;
const uint32_t arch_mmio_window = MMIO_WINDOW_ADDRESS;

void arch_place_ram(struct ram *ram, uint8_t *host, uint64_t size)
{
	ram->regions[0] = (struct ram_region){ RAM_ADDRESS, size, host };
}

uint64_t arch_generation_address(const struct vm *vm)
{
	return RAM_ADDRESS + vm->memory.size - GENERATION_AREA_SIZE;
}

/* The width of guest addresses. The default, 40 bits, is more than some CPUs have. */
unsigned long arch_vm_type(int kvm_fd)
{
	int widest = ioctl(kvm_fd, KVM_CHECK_EXTENSION, KVM_CAP_ARM_VM_IPA_SIZE);

	return widest > 0 ? MIN(widest, 40) : 0;
}

int arch_vm_init(struct vm *vm, struct error *err)
{
	vm->arch = xcalloc(1, sizeof(*vm->arch));
	vm->arch->gic_fd = -1;
	if (vm->config->machine.smt)
		return error_set(err, 0, "arm64 guests have no SMT; set \"smt\" to false");
	if (vm->config->machine.baseline != BASELINE_NONE)
		return error_set(err, 0, "CPU baselines are for x86-64 hosts; set none here");
	return 0;
}

int arch_vcpus_created(struct vm *vm, struct error *err)
{
	return gic_create(vm, err);
}

void arch_vm_destroy(struct vm *vm)
{
	if (vm->arch)
		close_fd(&vm->arch->gic_fd);
	free(vm->arch);
}

/* KVM has no way to tell an arm64 guest that it was paused. */
void arch_vm_resume(struct vm *vm)
{
}

int arch_ctrl_alt_del(struct vm *vm, struct error *err)
{
	return error_set(err, 0,
			 "SendCtrlAltDel needs a keyboard, which arm64 guests lack; "
			 "run reboot in the guest");
}

/* Debian's arm64 kernels lack pvpanic. So a panic asks for a warm reset, and is known by that. */
void arch_add_boot_args(const struct vm *vm, struct buffer *line)
{
	buffer_printf(line, " reboot=panic_warm");
}

bool arch_is_false_alarm(const struct vcpu *vcpu)
{
	return false;
}

enum vm_stop arch_stop_reason(const struct kvm_run *run)
{
	if (run->exit_reason != KVM_EXIT_SYSTEM_EVENT)
		return VM_NOT_STOPPED;
	if (run->system_event.type != KVM_SYSTEM_EVENT_RESET)
		return VM_POWERED_OFF;
	return run->system_event.flags & KVM_SYSTEM_EVENT_RESET_FLAG_PSCI_RESET2 ? VM_PANICKED
										 : VM_REBOOTED;
}

/* The GIC last, since it finds each vCPU's part by the affinity that the vCPU was given. */
void arch_transfer(struct vm *vm, struct state *state)
{
	state_value(state, vm->arch->rtc_offset);
	cpu_transfer_all(vm, state);
	gic_transfer(vm, state);
}

static bool access_serial(struct vm *vm, const struct access *access)
{
	serial_access(&vm->serial, access);
	return true;
}

static bool access_ecam(struct vm *vm, const struct access *access)
{
	if (vm->config->uses_pci)
		pci_bus_access_config(&vm->bus, access);
	return vm->config->uses_pci;
}

static bool access_pci_window(struct vm *vm, const struct access *access)
{
	struct access absolute = *access;

	absolute.offset += PCI_WINDOW_ADDRESS;
	return pci_bus_access_memory(&vm->bus, &absolute);
}

const struct io_range arch_port_ranges[] = { { 0 } };

const struct io_range arch_memory_ranges[] = {
	{ "serial", SERIAL_ADDRESS, SERIAL_REGISTERS, access_serial },
	{ "rtc", RTC_ADDRESS, REGISTER_PAGE_SIZE, rtc_access },
	{ "virtio-mmio", MMIO_WINDOW_ADDRESS, MMIO_WINDOW_SIZE, vm_devices_access_mmio },
	{ "gic-distributor", DISTRIBUTOR_ADDRESS, DISTRIBUTOR_SIZE, NULL },
	{ "gic-msi-frame", MSI_FRAME_ADDRESS, REGISTER_PAGE_SIZE, gic_access_msi_frame },
	{ "gic-redistributors", REDISTRIBUTORS_ADDRESS, REDISTRIBUTORS_SIZE, NULL },
	{ "pci-ecam", ECAM_ADDRESS, PCI_ECAM_SIZE, access_ecam },
	{ "pci-window", PCI_WINDOW_ADDRESS, PCI_WINDOW_SIZE, access_pci_window },
	{ 0 },
};
