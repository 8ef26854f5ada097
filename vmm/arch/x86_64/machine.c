/* The PC around the CPUs: interrupt controllers and ports. There is no PIT or RTC. */
#include "vmm/arch/x86_64/machine.h"

#include <sys/ioctl.h>

#include "firmware/acpi.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "vmm/arch/x86_64/cpuid.h"
#include "vmm/arch/x86_64/layout.h"
#include "vmm/vm/vm_devices.h"

#define PCI_ADDRESS_ENABLE BIT(31)
#define PVPANIC_PANICKED 1
#define SVM_NESTED_PAGE_FAULT 0x400

const char arch_name[8] = "x86_64";
const char arch_default_boot_args[] = "console=ttyS0 reboot=k panic=-1";
const uint32_t arch_pin_count = KVM_IOAPIC_NUM_PINS;
const uint32_t arch_pin_chip = KVM_IRQCHIP_IOAPIC;
const uint32_t arch_serial_pin = SERIAL_IRQ;
const uint32_t arch_generation_irq = GENERATION_IRQ;
const uint32_t arch_pci_window = PCI_WINDOW_ADDRESS;
const uint32_t arch_mmio_window = VIRTIO_MMIO_ADDRESS;
const uint32_t arch_first_device_pin = FIRST_DEVICE_IRQ;

unsigned long arch_vm_type(int kvm_fd)
{
	return 0;
}

void arch_place_ram(struct ram *ram, uint8_t *host, uint64_t size)
{
	uint64_t below_hole = MIN(size, HOLE_START);

	ram->regions[0] = (struct ram_region){ 0, below_hole, host };
	ram->regions[1] = (struct ram_region){ HOLE_END, size - below_hole, host + below_hole };
}

uint64_t arch_generation_address(const struct vm *vm)
{
	return GENERATION_ADDRESS;
}

/*
 * On AMD, a guest has four performance counters whatever CPUID says. Before Linux 5.18 they cannot
 * be removed, only left with no event that they may count.
 */
static int withhold_counters(struct vm *vm, struct error *err)
{
	struct kvm_enable_cap disable = { KVM_CAP_PMU_CAPABILITY, .args = { KVM_PMU_CAP_DISABLE } };
	struct kvm_pmu_event_filter no_events = { .action = KVM_PMU_EVENT_ALLOW };

	if (ioctl(vm->fd, KVM_CHECK_EXTENSION, KVM_CAP_PMU_CAPABILITY) > 0)
		return kvm_call(vm->fd, KVM_ENABLE_CAP, &disable, err);
	/* A later kernel, known by another capability of 5.18, has no counters if it lacks that. */
	if (ioctl(vm->fd, KVM_CHECK_EXTENSION, KVM_CAP_DISABLE_QUIRKS2) > 0)
		return 0;
	return kvm_call(vm->fd, KVM_SET_PMU_EVENT_FILTER, &no_events, err);
}

int arch_vm_init(struct vm *vm, struct error *err)
{
	uint64_t identity_map = IDENTITY_MAP_ADDRESS;

	vm->arch = xcalloc(1, sizeof(*vm->arch));
	if (withhold_counters(vm, err) < 0 ||
	    kvm_call(vm->fd, KVM_SET_IDENTITY_MAP_ADDR, &identity_map, err) < 0 ||
	    kvm_call(vm->fd, KVM_SET_TSS_ADDR, TSS_ADDRESS, err) < 0)
		return -1;
	return kvm_call(vm->fd, KVM_CREATE_IRQCHIP, 0, err);
}

int arch_vcpus_created(struct vm *vm, struct error *err)
{
	int line = vm->config->has_keyboard ? lines_open_pin(vm, KEYBOARD_IRQ, err) : 0;

	keyboard_init(&vm->arch->keyboard, &vm->board, line);
	return line < 0 ? -1 : 0;
}

void arch_route_message(struct kvm_irq_routing_entry *route, uint64_t address, uint32_t data)
{
	route->type = KVM_IRQ_ROUTING_MSI;
	route->u.msi = (struct kvm_irq_routing_msi){ address, address >> 32, .data = data };
}

int arch_ctrl_alt_del(struct vm *vm, struct error *err)
{
	if (!vm->config->has_keyboard)
		return error_set(err, 0, "SendCtrlAltDel needs a VM booted without --no-keyboard");
	loop_lock(&vm->board.loop);

	bool is_typed = keyboard_ctrl_alt_del(&vm->arch->keyboard);

	loop_unlock(&vm->board.loop);
	return is_typed ? 0
			: error_set(err, 0,
				    "the guest has not read the last keys; its kernel needs the "
				    "drivers i8042 and atkbd");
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

static bool access_serial(struct vm *vm, const struct access *access)
{
	serial_access(&vm->serial, access);
	return true;
}

static bool access_pci_address(struct vm *vm, const struct access *access)
{
	if (!vm->config->uses_pci || access->offset || access->len != 4)
		return false;
	if (access->is_write)
		vm->arch->pci_address = access_value(access);
	else
		access_reply(access, vm->arch->pci_address);
	return true;
}

static bool access_pci_data(struct vm *vm, const struct access *access)
{
	uint32_t address = vm->arch->pci_address;
	struct access config = *access;

	config.offset |= (address & 0xffff00) << 4 | (address & 0xfc);
	if (address & PCI_ADDRESS_ENABLE)
		pci_bus_access_config(&vm->bus, &config);
	return address & PCI_ADDRESS_ENABLE;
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

static bool access_panic(struct vm *vm, const struct access *access)
{
	if (!access->is_write)
		access_reply(access, PVPANIC_PANICKED); /* the events that we take */
	else if (access_value(access) & PVPANIC_PANICKED)
		vm_request_stop(vm, VM_PANICKED, NULL);
	return true;
}

static bool access_reset(struct vm *vm, const struct access *access)
{
	if (access->is_write && access_value(access) == RESET_VALUE)
		vm_request_stop(vm, VM_REBOOTED, NULL);
	else if (vm->config->has_keyboard)
		keyboard_access_command(&vm->arch->keyboard, access);
	return true;
}

static bool access_keyboard(struct vm *vm, const struct access *access)
{
	if (vm->config->has_keyboard)
		keyboard_access_data(&vm->arch->keyboard, access);
	return vm->config->has_keyboard;
}

static bool access_sleep(struct vm *vm, const struct access *access)
{
	if (access->is_write && access_value(access) == ACPI_POWER_OFF_VALUE)
		vm_request_stop(vm, VM_POWERED_OFF, NULL);
	return true;
}

const struct io_range arch_port_ranges[] = {
	{ "serial", SERIAL_PORT, SERIAL_REGISTERS, access_serial },
	{ "pci-address", PCI_ADDRESS_PORT, 4, access_pci_address },
	{ "pci-data", PCI_DATA_PORT, 4, access_pci_data },
	{ "pvpanic", PANIC_PORT, 1, access_panic },
	{ "keyboard", KEYBOARD_PORT, 1, access_keyboard },
	{ "reset", RESET_PORT, 1, access_reset },
	{ "acpi-sleep", SLEEP_PORT, 1, access_sleep },
	/* KVM_CREATE_IRQCHIP brings these, though ACPI does not mention them. */
	{ "pic-master", 0x20, 2, NULL },
	{ "pic-slave", 0xa0, 2, NULL },
	{ "pic-trigger", 0x4d0, 2, NULL },
	{ 0 },
};

const struct io_range arch_memory_ranges[] = {
	{ "pci-window", PCI_WINDOW_ADDRESS, ECAM_ADDRESS - PCI_WINDOW_ADDRESS, access_pci_window },
	{ "pci-ecam", ECAM_ADDRESS, PCI_ECAM_SIZE, access_ecam },
	{ "virtio-mmio", VIRTIO_MMIO_ADDRESS, VM_DEVICES_MAX *VIRTIO_MMIO_SIZE,
	  vm_devices_access_mmio },
	{ "ioapic", IOAPIC_ADDRESS, 0x100, NULL },
	{ "lapic", LAPIC_ADDRESS, 0x1000, NULL },
	{ 0 },
};

/*
 * On AMD, newer KVMs take a device access to have come in the middle of an event's delivery if the
 * field for that event's type is set, valid or not. QEMU leaves the last event's type there.
 */
bool arch_is_false_alarm(const struct vcpu *vcpu)
{
	const struct kvm_run *run = vcpu->run;
	struct kvm_vcpu_events events;

	return run->internal.suberror == KVM_INTERNAL_ERROR_DELIVERY_EV &&
	       run->internal.data[1] == SVM_NESTED_PAGE_FAULT &&
	       ioctl(vcpu->fd, KVM_GET_VCPU_EVENTS, &events) == 0 && !events.exception.injected &&
	       !events.interrupt.injected && !events.nmi.injected;
}

/* A triple fault is one way to reboot. */
enum vm_stop arch_stop_reason(const struct kvm_run *run)
{
	if (run->exit_reason != KVM_EXIT_SHUTDOWN)
		return VM_NOT_STOPPED;
	log_line("the guest ended in a triple fault");
	return VM_REBOOTED;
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
			      "to run Linux: see docs/start/no-virtualization.md");
}
