/* KVM's state in a snapshot. Its structures are stored as they are, being the kernel's ABI. */
#include <stdlib.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "vmm/arch/x86_64/cpuid.h"
#include "vmm/arch/x86_64/machine.h"
#include "vmm/arch/x86_64/msr.h"

#define XSAVE_MAX (64 * KIB)
/* Two boots of one machine calibrate its TSC a little differently. */
#define TSC_TOLERANCE_PPM 250

struct cpu_state {
	struct kvm_mp_state mp_state;
	struct kvm_regs regs;
	struct kvm_sregs sregs;
	struct kvm_xcrs xcrs;
	struct kvm_debugregs debug;
	struct kvm_lapic_state lapic;
	struct kvm_vcpu_events events;
	struct msr_list msrs;
	uint32_t xsave_size;
	uint8_t xsave[XSAVE_MAX];
};

/* 0 on kernels that have only the 4096 bytes of KVM_GET_XSAVE. */
static uint32_t extended_xsave_size(const struct vm *vm)
{
	int size = ioctl(vm->fd, KVM_CHECK_EXTENSION, KVM_CAP_XSAVE2);

	return MAX(size, 0);
}

/* Reading the MP state can change the rest, and reading the rest can change pending events. */
static int get_cpu(const struct vcpu *vcpu, struct cpu_state *cpu, struct error *err)
{
	uint32_t extended = extended_xsave_size(vcpu->vm);
	int fd = vcpu->fd;

	cpu->xsave_size = extended ?: sizeof(struct kvm_xsave);
	if (cpu->xsave_size > XSAVE_MAX)
		return error_set(err, 0, "this CPU's vector state is too large to save");
	if (kvm_call(fd, KVM_GET_MP_STATE, &cpu->mp_state, err) < 0 ||
	    kvm_call(fd, KVM_GET_REGS, &cpu->regs, err) < 0 ||
	    kvm_call(fd, KVM_GET_SREGS, &cpu->sregs, err) < 0 ||
	    kvm_call(fd, extended ? KVM_GET_XSAVE2 : KVM_GET_XSAVE, cpu->xsave, err) < 0 ||
	    kvm_call(fd, KVM_GET_XCRS, &cpu->xcrs, err) < 0 ||
	    kvm_call(fd, KVM_GET_DEBUGREGS, &cpu->debug, err) < 0 ||
	    kvm_call(fd, KVM_GET_LAPIC, &cpu->lapic, err) < 0 ||
	    msr_save(vcpu->vm->host->kvm_fd, fd, &cpu->msrs, err) < 0)
		return -1;
	return kvm_call(fd, KVM_GET_VCPU_EVENTS, &cpu->events, err);
}

/*
 * The order matters, and a wrong one still reports success. General registers clear pending
 * exceptions; special registers hold the APIC's base and mode; the APIC's timer mode decides
 * whether its deadline MSR is taken.
 */
static int set_cpu(const struct vcpu *vcpu, struct cpu_state *cpu, struct error *err)
{
	int fd = vcpu->fd;

	if (cpu->xsave_size != (extended_xsave_size(vcpu->vm) ?: sizeof(struct kvm_xsave)))
		return error_set(err, 0, "its vector state has another size than this CPU's");
	if (kvm_call(fd, KVM_SET_REGS, &cpu->regs, err) < 0 ||
	    kvm_call(fd, KVM_SET_SREGS, &cpu->sregs, err) < 0 ||
	    kvm_call(fd, KVM_SET_MP_STATE, &cpu->mp_state, err) < 0 ||
	    (cpu->xcrs.nr_xcrs && kvm_call(fd, KVM_SET_XCRS, &cpu->xcrs, err) < 0) ||
	    kvm_call(fd, KVM_SET_XSAVE, cpu->xsave, err) < 0 ||
	    kvm_call(fd, KVM_SET_DEBUGREGS, &cpu->debug, err) < 0 ||
	    kvm_call(fd, KVM_SET_LAPIC, &cpu->lapic, err) < 0 ||
	    msr_restore(fd, &cpu->msrs, vcpu->index == 0, err) < 0)
		return -1;
	return kvm_call(fd, KVM_SET_VCPU_EVENTS, &cpu->events, err);
}

static void transfer_cpu(const struct vcpu *vcpu, struct cpu_state *cpu, struct state *state)
{
	if (!state->loading && !state->failed)
		state->failed = get_cpu(vcpu, cpu, state->err) < 0;
	if (state->failed)
		return;
	state_value(state, cpu->mp_state);
	state_value(state, cpu->regs);
	state_value(state, cpu->sregs);
	state_value(state, cpu->xcrs);
	state_value(state, cpu->debug);
	state_value(state, cpu->lapic);
	state_value(state, cpu->events);
	state_count(state, &cpu->msrs.count, MSRS_MAX, "number of MSRs");
	state_bytes(state, cpu->msrs.entries, cpu->msrs.count * sizeof(cpu->msrs.entries[0]));
	state_count(state, &cpu->xsave_size, XSAVE_MAX, "size of vector state");
	state_bytes(state, cpu->xsave, cpu->xsave_size);
	if (state->loading && !state->failed)
		state->failed = set_cpu(vcpu, cpu, state->err) < 0;
}

static int restore_cpuids(struct vm *vm, struct error *err)
{
	autofree struct kvm_cpuid2 *supported = cpuid_supported(vm->host->kvm_fd, err);

	if (!supported)
		return -1;
	for (unsigned i = 0; i < vm->cpus.count; i++)
		if (cpuid_check_compatible(vm->arch->cpuids[i], supported,
					   vm->config->machine.baseline, err) < 0 ||
		    kvm_call(vm->cpus.vcpus[i].fd, KVM_SET_CPUID2, vm->arch->cpuids[i], err) < 0)
			return -1;
	return 0;
}

static void transfer_cpuids(struct vm *vm, struct state *state)
{
	for (unsigned i = 0; i < vm->cpus.count; i++) {
		struct kvm_cpuid2 **table = &vm->arch->cpuids[i];
		uint32_t count = *table ? (*table)->nent : 0;

		state_count(state, &count, CPUID_ENTRIES_MAX, "number of CPUID entries");
		if (!*table)
			*table = cpuid_alloc(count);
		state_bytes(state, (*table)->entries, count * sizeof((*table)->entries[0]));
	}
	if (state->loading && !state->failed)
		state->failed = restore_cpuids(vm, state->err) < 0;
}

static void transfer_tsc_rate(struct vm *vm, struct state *state)
{
	int khz_here = ioctl(vm->cpus.vcpus[0].fd, KVM_GET_TSC_KHZ, 0);
	uint32_t khz = MAX(khz_here, 0);

	state_value(state, khz);
	if (state->failed || !khz ||
	    llabs((long long)khz - khz_here) * 1000000 <= (long long)khz * TSC_TOLERANCE_PPM)
		return;
	state->failed = ioctl(vm->fd, KVM_CHECK_EXTENSION, KVM_CAP_TSC_CONTROL) <= 0;
	for (unsigned i = 0; i < vm->cpus.count; i++)
		state->failed =
			state->failed || ioctl(vm->cpus.vcpus[i].fd, KVM_SET_TSC_KHZ, khz) < 0;
	if (state->failed)
		error_set(state->err, 0,
			  "its TSC ran at %u kHz, and this host's %d kHz cannot be scaled to that; "
			  "boot from the disk instead",
			  khz, khz_here);
}

static void transfer_irqchip(struct vm *vm, uint32_t id, struct state *state)
{
	struct kvm_irqchip chip = { .chip_id = id };

	if (!state->loading && !state->failed)
		state->failed = kvm_call(vm->fd, KVM_GET_IRQCHIP, &chip, state->err) < 0;
	state_value(state, chip.chip);
	if (state->loading && !state->failed)
		state->failed = kvm_call(vm->fd, KVM_SET_IRQCHIP, &chip, state->err) < 0;
}

/* Only the count is kept: with KVM_CLOCK_REALTIME, the guest's monotonic clock would jump. */
static void transfer_clock(struct vm *vm, struct state *state)
{
	struct kvm_clock_data clock = { 0 };

	if (!state->loading && !state->failed)
		state->failed = kvm_call(vm->fd, KVM_GET_CLOCK, &clock, state->err) < 0;
	state_value(state, clock.clock);
	if (state->loading && !state->failed)
		state->failed = kvm_call(vm->fd, KVM_SET_CLOCK, &clock, state->err) < 0;
}

void arch_transfer(struct vm *vm, struct state *state)
{
	autofree struct cpu_state *cpu = xcalloc(1, sizeof(*cpu));

	state_value(state, vm->arch->pci_address);
	keyboard_transfer(&vm->arch->keyboard, state);
	transfer_cpuids(vm, state);
	transfer_tsc_rate(vm, state);
	for (unsigned i = 0; i < vm->cpus.count; i++)
		transfer_cpu(&vm->cpus.vcpus[i], cpu, state);
	/* After the local APICs, which the I/O APIC delivers what is pending to. */
	for (uint32_t id = 0; id < KVM_NR_IRQCHIPS; id++)
		transfer_irqchip(vm, id, state);
	transfer_clock(vm, state);
}
