/* What the CPUID instruction tells a guest. Tables are freed with free. */
#pragma once

#include <linux/kvm.h>

#include "vmm/config/config.h"

#define CPUID_ENTRIES_MAX 256

struct kvm_cpuid2 *cpuid_alloc(uint32_t entries);
/* What KVM supports, less what no sandbox should have. */
struct kvm_cpuid2 *cpuid_supported(int kvm_fd, struct error *err);
/* A copy with the host's topology replaced by that of one package, as this vCPU sees it. */
struct kvm_cpuid2 *cpuid_for_vcpu(const struct kvm_cpuid2 *supported,
				  const struct machine_config *machine, unsigned index);
/* Can a guest that was told saved go on running here? */
int cpuid_check_compatible(struct kvm_cpuid2 *saved, struct kvm_cpuid2 *supported,
			   struct error *err);
unsigned cpuid_physical_address_bits(struct kvm_cpuid2 *table);
bool cpuid_host_has_virtualization(void);
