#pragma once

#include "vmm/vm/vm.h"

/* KVM's own statistics for the VM and for each vCPU, which count the exits that it handles too. */
json_t *kvm_stats_read(struct vm *vm);
