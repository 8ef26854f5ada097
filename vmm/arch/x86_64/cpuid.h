/* What the CPUID instruction tells a guest. Tables are freed with free. */
#pragma once

#include <linux/kvm.h>

#include "vmm/config/config.h"

#define CPUID_ENTRIES_MAX 256

#define LEAF_FEATURES 1
#define LEAF_INTEL_CACHES 4
#define LEAF_MORE_FEATURES 7
#define LEAF_TOPOLOGY 0xb
#define LEAF_XSAVE 0xd
#define LEAF_TOPOLOGY_V2 0x1f
#define LEAF_KVM_FEATURES 0x40000001
#define LEAF_AMD_FEATURES 0x80000001
#define LEAF_BRAND 0x80000002
#define LEAF_SIZES 0x80000008
#define LEAF_AMD_CACHES 0x8000001d
#define LEAF_AMD_TOPOLOGY 0x8000001e

#define ECX_TSC_DEADLINE BIT(24)
#define ECX_HYPERVISOR BIT(31)

#define CPUID_ALL UINT32_MAX
#define CPUID_ANY_SUBLEAF UINT32_MAX

struct cpuid_mask {
	uint32_t leaf, subleaf, eax, ebx, ecx, edx;
};

struct kvm_cpuid2 *cpuid_alloc(uint32_t entries);
/* All zero if the table has no such entry. */
struct kvm_cpuid_entry2 cpuid_get(struct kvm_cpuid2 *table, uint32_t leaf, uint32_t subleaf);
bool cpuid_has_all(struct kvm_cpuid2 *table, const struct cpuid_mask *bits);
/* What KVM supports, less what no sandbox should have. */
struct kvm_cpuid2 *cpuid_supported(int kvm_fd, struct error *err);
/* What a guest that boots is told: supported, with one package's topology as this vCPU sees it. */
struct kvm_cpuid2 *cpuid_for_vcpu(const struct kvm_cpuid2 *supported,
				  const struct machine_config *machine, unsigned index);
/* Can a guest that was told saved go on running here? With a baseline, the model may differ. */
int cpuid_check_compatible(struct kvm_cpuid2 *saved, struct kvm_cpuid2 *supported,
			   enum cpu_baseline baseline, struct error *err);
unsigned cpuid_physical_address_bits(struct kvm_cpuid2 *table);
bool cpuid_host_has_virtualization(void);
