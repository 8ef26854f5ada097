/* What each folder under vmm/arch/ provides. */
#pragma once

#include "vmm/vm/vm.h"

extern const char arch_name[8];
extern const char arch_default_boot_args[];
extern const uint32_t arch_pin_count, arch_pin_chip, arch_serial_pin;
extern const uint32_t arch_pci_window;
/* On virtio-mmio, device i has the i-th page of this window, and the i-th pin from this one. */
extern const uint32_t arch_mmio_window, arch_first_device_pin;

/* Where the VM generation ID lies, and its interrupt as KVM_IRQ_LINE takes it. */
uint64_t arch_generation_address(const struct vm *vm);
extern const uint32_t arch_generation_irq;

/* The argument of KVM_CREATE_VM. */
unsigned long arch_vm_type(int kvm_fd);
void arch_place_ram(struct ram *ram, uint8_t *host, uint64_t size);
/* After the memory slots and before the vCPUs. */
int arch_vm_init(struct vm *vm, struct error *err);
/* After the vCPUs and before the devices. */
int arch_vcpus_created(struct vm *vm, struct error *err);
void arch_vm_destroy(struct vm *vm);
/* Fills in all but the gsi of the route for a message-signalled interrupt. */
void arch_route_message(struct kvm_irq_routing_entry *route, uint64_t address, uint32_t data);
/* What the kernel needs to know of this machine beyond the firmware's tables. */
void arch_add_boot_args(const struct vm *vm, struct buffer *line);
/* Loads the kernel and firmware tables, and points the first vCPU at them. */
int arch_boot(struct vm *vm, const char *command_line, struct error *err);
/* Just before the vCPUs run, after a pause or a restore. */
void arch_vm_resume(struct vm *vm);
int arch_ctrl_alt_del(struct vm *vm, struct error *err);
/* The interrupt controller, the clock and every vCPU. */
void arch_transfer(struct vm *vm, struct state *state);

struct io_range {
	const char *name;
	uint64_t base, size;
	/* With the loop locked, and an offset from base. NULL where KVM itself answers. */
	bool (*access)(struct vm *vm, const struct access *access);
};

/* All that a guest can reach beside its RAM. Each list ends with a range that has no name. */
extern const struct io_range arch_port_ranges[], arch_memory_ranges[];

/* Whether KVM's internal error is none, so that the vCPU can simply run again. */
bool arch_is_false_alarm(const struct vcpu *vcpu);
/* How the guest ended itself with this exit; VM_NOT_STOPPED if that is not what the exit is. */
enum vm_stop arch_stop_reason(const struct kvm_run *run);
/* The registers that a bug report needs, on one line. */
void arch_vcpu_describe(const struct vcpu *vcpu, struct buffer *text);
