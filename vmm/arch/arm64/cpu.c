#include "vmm/arch/arm64/cpu.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "vmm/arch/arm64/machine.h"

#define CORE_REGISTER(name) \
	(KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | KVM_REG_ARM_CORE_REG(name))
#define MPIDR_EL1 ARM64_SYS_REG(3, 0, 0, 0, 5)
#define AFFINITY_MASK 0xffffff
#define REGISTERS_MAX 2048
#define REGISTER_BYTES_MAX 256 /* an SVE vector */
#define OTHER_HOST "load it on a host with the same CPU and kernel, or boot from the disk"

static int get_register(const struct vcpu *vcpu, uint64_t id, void *value, struct error *err)
{
	struct kvm_one_reg request = { id, (uintptr_t)value };

	return kvm_call(vcpu->fd, KVM_GET_ONE_REG, &request, err);
}

static int set_register(const struct vcpu *vcpu, uint64_t id, const void *value, struct error *err)
{
	struct kvm_one_reg request = { id, (uintptr_t)value };

	return kvm_call(vcpu->fd, KVM_SET_ONE_REG, &request, err);
}

static uint32_t host_features(const struct vm *vm)
{
	uint32_t features = BIT(KVM_ARM_VCPU_PSCI_0_2);

	if (ioctl(vm->fd, KVM_CHECK_EXTENSION, KVM_CAP_ARM_SVE) > 0)
		features |= BIT(KVM_ARM_VCPU_SVE);
	if (ioctl(vm->fd, KVM_CHECK_EXTENSION, KVM_CAP_ARM_PTRAUTH_ADDRESS) > 0)
		features |= BIT(KVM_ARM_VCPU_PTRAUTH_ADDRESS) | BIT(KVM_ARM_VCPU_PTRAUTH_GENERIC);
	return features;
}

static bool has_sve(const struct vm *vm)
{
	return vm->arch->cpu_features & BIT(KVM_ARM_VCPU_SVE);
}

/* vector_lengths is a bitmap, or NULL for the host's. They are final before any other register. */
static int init_vcpu(const struct vcpu *vcpu, const uint64_t *vector_lengths, struct error *err)
{
	struct arch_vm *arch = vcpu->vm->arch;
	struct kvm_vcpu_init init;
	uint64_t mpidr = 0;

	if (kvm_call(vcpu->vm->fd, KVM_ARM_PREFERRED_TARGET, &init, err) < 0)
		return -1;
	init.features[0] = arch->cpu_features | (vcpu->index ? BIT(KVM_ARM_VCPU_POWER_OFF) : 0);
	if (kvm_call(vcpu->fd, KVM_ARM_VCPU_INIT, &init, err) < 0 ||
	    get_register(vcpu, MPIDR_EL1, &mpidr, err) < 0)
		return -1;
	arch->affinities[vcpu->index] = mpidr & AFFINITY_MASK;
	if (!has_sve(vcpu->vm))
		return 0;
	if (vector_lengths && set_register(vcpu, KVM_REG_ARM64_SVE_VLS, vector_lengths, err) < 0)
		return error_set(err, 0, "this CPU lacks its SVE vector lengths; " OTHER_HOST);
	return kvm_call(vcpu->fd, KVM_ARM_VCPU_FINALIZE, &(int){ KVM_ARM_VCPU_SVE }, err);
}

int cpu_init_all(struct vm *vm, struct error *err)
{
	vm->arch->cpu_features = host_features(vm);
	for (unsigned i = 0; i < vm->cpus.count; i++)
		if (init_vcpu(&vm->cpus.vcpus[i], NULL, err) < 0)
			return -1;
	return 0;
}

/* A reset leaves it as Linux wants it: in EL1, with the MMU off and interrupts masked. */
int cpu_enter(const struct vcpu *vcpu, uint64_t entry, uint64_t argument, struct error *err)
{
	if (set_register(vcpu, CORE_REGISTER(regs.pc), &entry, err) < 0)
		return -1;
	return set_register(vcpu, CORE_REGISTER(regs.regs[0]), &argument, err);
}

/* Its id says how large it is. */
static void transfer_register(const struct vcpu *vcpu, uint64_t id, struct state *state)
{
	uint8_t value[REGISTER_BYTES_MAX];

	state_value(state, id);
	if (!state_check(state, KVM_REG_SIZE(id) <= sizeof(value), "size of a register"))
		return;
	if (!state->loading)
		state->failed = get_register(vcpu, id, value, state->err) < 0;
	state_bytes(state, value, KVM_REG_SIZE(id));
	if (state->loading && !state->failed && id != KVM_REG_ARM64_SVE_VLS &&
	    set_register(vcpu, id, value, state->err) < 0) {
		error_set(state->err, 0, "this host refuses its register %#" PRIx64 "; " OTHER_HOST,
			  id);
		state->failed = true;
	}
}

/* The timer's count is among the registers, so the guest's clock goes on from where it was. */
static void transfer_vcpu(const struct vcpu *vcpu, struct state *state)
{
	autofree struct kvm_reg_list *list =
		xcalloc(1, sizeof(*list) + REGISTERS_MAX * sizeof(list->reg[0]));
	struct kvm_mp_state power = { 0 };
	struct kvm_vcpu_events events = { 0 };
	struct error *err = state->err;

	list->n = REGISTERS_MAX;
	if (!state->loading && !state->failed)
		state->failed = kvm_call(vcpu->fd, KVM_GET_REG_LIST, list, err) < 0 ||
				kvm_call(vcpu->fd, KVM_GET_MP_STATE, &power, err) < 0 ||
				kvm_call(vcpu->fd, KVM_GET_VCPU_EVENTS, &events, err) < 0;

	uint32_t count = list->n;

	state_count(state, &count, REGISTERS_MAX, "number of registers");
	for (uint32_t i = 0; i < count && !state->failed; i++)
		transfer_register(vcpu, list->reg[i], state);
	state_value(state, power);
	state_value(state, events);
	if (state->loading && !state->failed)
		state->failed = kvm_call(vcpu->fd, KVM_SET_MP_STATE, &power, err) < 0 ||
				kvm_call(vcpu->fd, KVM_SET_VCPU_EVENTS, &events, err) < 0;
}

/* A guest reads the counter's rate straight from the CPU, and only once. */
static void transfer_counter_rate(struct state *state)
{
	uint64_t here, saved;

	__asm__("mrs %0, cntfrq_el0" : "=r"(here));
	saved = here;
	state_value(state, saved);
	if (state->failed || saved == here)
		return;
	error_set(state->err, 0,
		  "its timer ran at %" PRIu64 " Hz, and this host's runs at %" PRIu64
		  "; " OTHER_HOST,
		  saved, here);
	state->failed = true;
}

void cpu_transfer_all(struct vm *vm, struct state *state)
{
	uint64_t vector_lengths[KVM_ARM64_SVE_VLS_WORDS] = { 0 };

	transfer_counter_rate(state);
	state_value(state, vm->arch->cpu_features);
	if (!state->failed && vm->arch->cpu_features & ~host_features(vm)) {
		error_set(state->err, 0,
			  "its vCPUs have features that this CPU lacks; " OTHER_HOST);
		state->failed = true;
	}
	if (!state->loading && !state->failed && has_sve(vm))
		state->failed = get_register(&vm->cpus.vcpus[0], KVM_REG_ARM64_SVE_VLS,
					     vector_lengths, state->err) < 0;
	state_value(state, vector_lengths);
	for (unsigned i = 0; i < vm->cpus.count && state->loading && !state->failed; i++)
		state->failed = init_vcpu(&vm->cpus.vcpus[i], vector_lengths, state->err) < 0;
	for (unsigned i = 0; i < vm->cpus.count; i++)
		transfer_vcpu(&vm->cpus.vcpus[i], state);
}

void arch_vcpu_describe(const struct vcpu *vcpu, struct buffer *text)
{
	static const struct {
		const char *name;
		uint64_t id;
	} shown[] = {
		{ "pc", CORE_REGISTER(regs.pc) },
		{ "pstate", CORE_REGISTER(regs.pstate) },
		{ "lr", CORE_REGISTER(regs.regs[30]) },
		{ "x0", CORE_REGISTER(regs.regs[0]) },
		{ "sp_el1", CORE_REGISTER(sp_el1) },
		{ "elr_el1", CORE_REGISTER(elr_el1) },
		{ "esr_el1", ARM64_SYS_REG(3, 0, 5, 2, 0) },
		{ "far_el1", ARM64_SYS_REG(3, 0, 6, 0, 0) },
	};
	struct error ignored;

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++) {
		uint64_t value = 0;

		get_register(vcpu, shown[i].id, &value, &ignored);
		buffer_printf(text, "%s%s=%#" PRIx64, i ? " " : "", shown[i].name, value);
	}
}
