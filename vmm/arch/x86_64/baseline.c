/* What is not listed here is hidden, so that a feature of a future CPU cannot tie a guest to it. */
#include "vmm/arch/x86_64/baseline.h"

#include <cpuid.h>

#define XCR0_AVX (BIT(0) | BIT(1) | BIT(2))
#define XCR0_AVX512 (BIT(5) | BIT(6) | BIT(7))
#define LINEAR_ADDRESS_BITS 48

struct feature_set {
	enum cpu_baseline from;
	enum {
		REQUIRED, /* by the psABI */
		IF_PRESENT,
		IF_INTEL, /* which AMD's CPUs gained late */
	} kind;
	struct cpuid_mask mask;
};

#define WHOLE(leaf)                                                                 \
	{                                                                           \
		leaf, CPUID_ANY_SUBLEAF, CPUID_ALL, CPUID_ALL, CPUID_ALL, CPUID_ALL \
	}

static const struct feature_set sets[] = {
	{ BASELINE_V2,
	  REQUIRED,
	  { LEAF_FEATURES,
	    .ecx = bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT } },
	{ BASELINE_V2, REQUIRED, { LEAF_AMD_FEATURES, .ecx = bit_LAHF_LM } },
	{ BASELINE_V3,
	  REQUIRED,
	  { LEAF_FEATURES, .ecx = bit_FMA | bit_MOVBE | bit_XSAVE | bit_AVX | bit_F16C } },
	{ BASELINE_V3, REQUIRED, { LEAF_MORE_FEATURES, .ebx = bit_BMI | bit_AVX2 | bit_BMI2 } },
	{ BASELINE_V3, REQUIRED, { LEAF_XSAVE, .eax = XCR0_AVX } },
	{ BASELINE_V3, REQUIRED, { LEAF_AMD_FEATURES, .ecx = bit_LZCNT } },
	{ BASELINE_V4,
	  REQUIRED,
	  { LEAF_MORE_FEATURES,
	    .ebx = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL } },
	{ BASELINE_V4, REQUIRED, { LEAF_XSAVE, .eax = XCR0_AVX512 } },

	/* Names, sizes, caches and the topology, which promise no instruction. */
	{ BASELINE_V2, IF_PRESENT, WHOLE(0) },
	{ BASELINE_V2, IF_PRESENT, WHOLE(2) },
	{ BASELINE_V2, IF_PRESENT, WHOLE(LEAF_INTEL_CACHES) },
	{ BASELINE_V2, IF_PRESENT, WHOLE(0x40000000) },
	{ BASELINE_V2, IF_PRESENT, WHOLE(0x80000000) },
	{ BASELINE_V2, IF_PRESENT, WHOLE(0x80000005) },
	{ BASELINE_V2, IF_PRESENT, WHOLE(0x80000006) },
	{ BASELINE_V2, IF_PRESENT, WHOLE(LEAF_AMD_CACHES) },
	{ BASELINE_V2, IF_PRESENT, { LEAF_FEATURES, .eax = CPUID_ALL, .ebx = CPUID_ALL } },
	{ BASELINE_V2, IF_PRESENT, { LEAF_AMD_FEATURES, .eax = CPUID_ALL } },
	{ BASELINE_V2, IF_PRESENT, { LEAF_SIZES, .eax = 0xff } },
	/* What every 64-bit CPU has, with large pages and RDTSCP; then AMD's copy of those bits. */
	{ BASELINE_V2, IF_PRESENT, { LEAF_FEATURES, .edx = 0x078bfbff } },
	{ BASELINE_V2, IF_PRESENT, { LEAF_AMD_FEATURES, .edx = 0x2c100800 | 0x0183f3ff } },
	/* Timers: x2APIC, the deadline, ARAT, TSC_ADJUST and the invariant TSC. */
	{ BASELINE_V2, IF_PRESENT, { LEAF_FEATURES, .ecx = BIT(21) | ECX_TSC_DEADLINE } },
	{ BASELINE_V2, IF_PRESENT, { 6, .eax = BIT(2) } },
	{ BASELINE_V2, IF_PRESENT, { LEAF_MORE_FEATURES, .ebx = BIT(1) } },
	{ BASELINE_V2, IF_PRESENT, { 0x80000007, .edx = BIT(8) } },
	/* KVM's own, as of Linux 5.15. */
	{ BASELINE_V2, IF_PRESENT, { LEAF_FEATURES, .ecx = ECX_HYPERVISOR } },
	{ BASELINE_V2, IF_PRESENT, { LEAF_KVM_FEATURES, .eax = 0x7fff | BIT(24) } },
	/* TLS would be many times slower without these. */
	{ BASELINE_V2, IF_PRESENT, { LEAF_FEATURES, .ecx = bit_AES | bit_PCLMUL } },
	/* Against speculation: MD_CLEAR, IBRS, STIBP, ARCH_CAPABILITIES and SSBD, and then AMD's.
	 */
	{ BASELINE_V2,
	  IF_PRESENT,
	  { LEAF_MORE_FEATURES, .edx = BIT(10) | BIT(26) | BIT(27) | BIT(29) | BIT(31) } },
	{ BASELINE_V2,
	  IF_PRESENT,
	  { LEAF_SIZES, .ebx = BIT(12) | BIT(14) | BIT(15) | BIT(24) | BIT(25) } },
	/* SMEP, SMAP and UMIP guard the guest's kernel. */
	{ BASELINE_V2, IF_PRESENT, { LEAF_MORE_FEATURES, .ebx = BIT(7) | BIT(20), .ecx = BIT(2) } },
	{ BASELINE_V3, IF_PRESENT, { LEAF_MORE_FEATURES, .ebx = bit_FSGSBASE } },
	{ BASELINE_V3, IF_PRESENT, { LEAF_FEATURES, .ecx = bit_RDRND } },
	/* XSAVEOPT, and where each part of the vector state lies. */
	{ BASELINE_V3, IF_PRESENT, { LEAF_XSAVE, 0, .ebx = CPUID_ALL, .ecx = CPUID_ALL } },
	{ BASELINE_V3, IF_PRESENT, { LEAF_XSAVE, 1, .eax = bit_XSAVEOPT } },
	{ BASELINE_V3, IF_PRESENT, { LEAF_XSAVE, 2, .eax = CPUID_ALL, .ebx = CPUID_ALL } },
	{ BASELINE_V4, IF_PRESENT, { LEAF_XSAVE, 5, .eax = CPUID_ALL, .ebx = CPUID_ALL } },
	{ BASELINE_V4, IF_PRESENT, { LEAF_XSAVE, 6, .eax = CPUID_ALL, .ebx = CPUID_ALL } },
	{ BASELINE_V4, IF_PRESENT, { LEAF_XSAVE, 7, .eax = CPUID_ALL, .ebx = CPUID_ALL } },
	/* PCID, fast strings and INVPCID. */
	{ BASELINE_V2, IF_INTEL, { LEAF_FEATURES, .ecx = BIT(17) } },
	{ BASELINE_V3, IF_INTEL, { LEAF_MORE_FEATURES, .ebx = BIT(9) | BIT(10) } },
};

static void limit(struct kvm_cpuid_entry2 *entry, enum cpu_baseline level, bool is_intel)
{
	struct cpuid_mask kept = { 0 };

	for (const struct feature_set *set = sets; set < sets + ARRAY_SIZE(sets); set++) {
		const struct cpuid_mask *mask = &set->mask;

		if (set->from > level || (set->kind == IF_INTEL && !is_intel) ||
		    mask->leaf != entry->function ||
		    (mask->subleaf != entry->index && mask->subleaf != CPUID_ANY_SUBLEAF))
			continue;
		kept.eax |= mask->eax;
		kept.ebx |= mask->ebx;
		kept.ecx |= mask->ecx;
		kept.edx |= mask->edx;
	}
	entry->eax &= kept.eax;
	entry->ebx &= kept.ebx;
	entry->ecx &= kept.ecx;
	entry->edx &= kept.edx;
	if (entry->function == LEAF_SIZES)
		entry->eax |= LINEAR_ADDRESS_BITS << 8;
}

int baseline_apply(struct kvm_cpuid2 *table, enum cpu_baseline level, struct error *err)
{
	bool is_intel = cpuid_get(table, 0, 0).ebx == signature_INTEL_ebx;

	if (level == BASELINE_NONE)
		return 0;
	for (const struct feature_set *set = sets; set < sets + ARRAY_SIZE(sets); set++)
		if (set->from <= level && set->kind == REQUIRED &&
		    !cpuid_has_all(table, &set->mask))
			return error_set(
				err, 0,
				"this host's CPU falls short of %s; choose a lower CPU baseline",
				cpu_baseline_names[set->from]);
	for (uint32_t i = 0; i < table->nent; i++)
		limit(&table->entries[i], level, is_intel);
	return 0;
}
