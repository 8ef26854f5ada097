/* The PC around the CPUs: interrupt controllers and ports. There is no PIT, RTC or keyboard. */
#include "vmm/arch/x86_64/machine.h"

#include <sys/ioctl.h>

#include "firmware/acpi.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "vmm/arch/x86_64/cpuid.h"
#include "vmm/arch/x86_64/layout.h"

#define PCI_ADDRESS_ENABLE BIT(31)
#define PVPANIC_PANICKED 1

const char arch_name[8] = "x86_64";
const char arch_default_boot_args[] = "console=ttyS0 reboot=k panic=-1";
const uint32_t arch_pin_count = KVM_IOAPIC_NUM_PINS;
const uint32_t arch_pin_chip = KVM_IRQCHIP_IOAPIC;
const uint32_t arch_serial_pin = SERIAL_IRQ;
const uint32_t arch_pci_window = PCI_WINDOW_ADDRESS;

void arch_place_ram(struct ram *ram, uint8_t *host, uint64_t size)
{
	uint64_t below_hole = MIN(size, HOLE_START);

	ram->regions[0] = (struct ram_region){ 0, below_hole, host };
	ram->regions[1] = (struct ram_region){ HOLE_END, size - below_hole, host + below_hole };
}

int arch_vm_init(struct vm *vm, struct error *err)
{
	uint64_t identity_map = IDENTITY_MAP_ADDRESS;

	vm->arch = xcalloc(1, sizeof(*vm->arch));
	if (kvm_call(vm->fd, KVM_SET_IDENTITY_MAP_ADDR, &identity_map, err) < 0 ||
	    kvm_call(vm->fd, KVM_SET_TSS_ADDR, TSS_ADDRESS, err) < 0)
		return -1;
	return kvm_call(vm->fd, KVM_CREATE_IRQCHIP, 0, err);
}

void arch_vm_destroy(struct vm *vm)
{
	for (unsigned i = 0; vm->arch && i < VCPUS_MAX; i++)
		free(vm->arch->cpuids[i]);
	free(vm->arch);
}

/* Keeps the guest's watchdog from blaming the pause on it. Without kvmclock it is EINVAL. */
void arch_vm_resume(struct vm *vm)
{
	for (unsigned i = 0; i < vm->cpus.count; i++)
		ioctl(vm->cpus.vcpus[i].fd, KVM_KVMCLOCK_CTRL, 0);
}

static void access_pci_data(struct vm *vm, const struct access *access)
{
	uint32_t address = vm->arch->pci_address;
	struct access config = *access;

	config.offset = (address & 0xffff00) << 4 | (address & 0xfc) | (access->offset & 3);
	if (address & PCI_ADDRESS_ENABLE)
		pci_bus_access_config(&vm->bus, &config);
	else if (!access->is_write)
		access_reply(access, UINT64_MAX);
}

static uint32_t read_port(const struct vm *vm, const struct access *access)
{
	switch (access->offset) {
	case PCI_ADDRESS_PORT:
		return vm->arch->pci_address;
	case PANIC_PORT:
		return PVPANIC_PANICKED; /* the events that we take */
	case RESET_PORT:
	case SLEEP_PORT:
		return 0;
	default:
		return UINT32_MAX;
	}
}

static void write_port(struct vm *vm, const struct access *access)
{
	uint32_t value = access_value(access);

	if (access->offset == PCI_ADDRESS_PORT && access->len == 4)
		vm->arch->pci_address = value;
	else if (access->offset == PANIC_PORT && value & PVPANIC_PANICKED)
		vm_request_stop(vm, VM_PANICKED, NULL);
	else if (access->offset == RESET_PORT && value == RESET_VALUE)
		vm_request_stop(vm, VM_REBOOTED, NULL);
	else if (access->offset == SLEEP_PORT && value == ACPI_POWER_OFF_VALUE)
		vm_request_stop(vm, VM_POWERED_OFF, NULL);
}

void arch_access_port(struct vm *vm, const struct access *access)
{
	struct access serial = *access;

	serial.offset -= SERIAL_PORT;
	if (serial.offset < SERIAL_REGISTERS)
		serial_access(&vm->serial, &serial);
	else if (access->offset - PCI_DATA_PORT < 4)
		access_pci_data(vm, access);
	else if (access->is_write)
		write_port(vm, access);
	else
		access_reply(access, read_port(vm, access));
}

bool arch_access_memory(struct vm *vm, const struct access *access)
{
	struct access config = *access;

	config.offset -= ECAM_ADDRESS;
	if (config.offset >= PCI_ECAM_SIZE)
		return false;
	pci_bus_access_config(&vm->bus, &config);
	return true;
}

void arch_vcpu_describe(const struct vcpu *vcpu, struct buffer *text)
{
	struct kvm_regs regs = { 0 };
	struct kvm_sregs sregs = { 0 };

	ioctl(vcpu->fd, KVM_GET_REGS, &regs);
	ioctl(vcpu->fd, KVM_GET_SREGS, &sregs);
	buffer_printf(text,
		      "rip=%#llx rsp=%#llx rflags=%#llx rax=%#llx rbx=%#llx rcx=%#llx rdx=%#llx "
		      "cs=%#x cr0=%#llx cr2=%#llx cr3=%#llx cr4=%#llx efer=%#llx",
		      regs.rip, regs.rsp, regs.rflags, regs.rax, regs.rbx, regs.rcx, regs.rdx,
		      sregs.cs.selector, sregs.cr0, sregs.cr2, sregs.cr3, sregs.cr4, sregs.efer);
	if (!cpuid_host_has_virtualization())
		buffer_printf(text,
			      "; this CPU has no virtualization, so its /dev/kvm may be unable "
			      "to run Linux: see docs/no-virtualization.md");
}
