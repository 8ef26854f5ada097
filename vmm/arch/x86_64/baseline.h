#pragma once

#include "vmm/arch/x86_64/cpuid.h"

/* Leaves in table only what machines of that level share. Fails if it falls short of the level. */
int baseline_apply(struct kvm_cpuid2 *table, enum cpu_baseline level, struct error *err);
