#include "vmm/vm/generation.h"

#include <linux/kvm.h>

#include "lib/base/random.h"
#include "vmm/vm/arch.h"

void generation_begin(struct vm *vm)
{
	/* Every machine has a MiB, which holds that address. */
	if (vm->config->machine.has_vmgenid)
		random_bytes(
			ram_span(&vm->board.ram, arch_generation_address(vm), GENERATION_ID_SIZE),
			GENERATION_ID_SIZE);
}

/* Not by an irqfd, whose interrupt could come after the guest's first instructions. */
int generation_renew(struct vm *vm, struct error *err)
{
	struct kvm_irq_level raised = { .irq = arch_generation_irq, .level = 1 };
	struct kvm_irq_level lowered = { .irq = arch_generation_irq };

	if (!vm->config->machine.has_vmgenid)
		return 0;
	generation_begin(vm);
	if (kvm_call(vm->fd, KVM_IRQ_LINE, &raised, err) < 0)
		return -1;
	return kvm_call(vm->fd, KVM_IRQ_LINE, &lowered, err);
}
