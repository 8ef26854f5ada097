/* The vCPUs' features and registers. */
#pragma once

#include "vmm/vm/vm.h"

/* Resets every vCPU with this host's features. The others stay off until PSCI starts them. */
int cpu_init_all(struct vm *vm, struct error *err);
/* Points a vCPU that was just reset at the entry, with the argument in x0. */
int cpu_enter(const struct vcpu *vcpu, uint64_t entry, uint64_t argument, struct error *err);
/* When loading, this takes the place of cpu_init_all. */
void cpu_transfer_all(struct vm *vm, struct state *state);
