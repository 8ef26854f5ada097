#include "vmm/arch/x86_64/cpuid.h"

#include <cpuid.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "vmm/vm/vm.h"

#define ECX_VMX BIT(5)
#define EDX_HTT BIT(28)
#define AMD_ECX_SVM BIT(2)
#define AMD_ECX_TOPOEXT BIT(22)
#define ALL CPUID_ALL
#define TOPOLOGY_SUBLEAVES 3

static const struct cpuid_mask hidden[] = {
	/* Nested virtualization and performance counters are much more of KVM to attack. */
	{ LEAF_FEATURES, .ecx = ECX_VMX | BIT(15) },
	{ LEAF_AMD_FEATURES, .ecx = AMD_ECX_SVM | BIT(23) },
	{ 0x8000000a, 0, ALL, ALL, ALL, ALL },
	{ 0xa, 0, ALL, ALL, ALL, ALL },
	{ 0x80000022, 0, ALL, ALL, ALL, ALL },
	/* SGX, CET and AMX have state that a snapshot would lack. */
	{ LEAF_MORE_FEATURES, .ebx = BIT(2), .ecx = BIT(7) | BIT(30),
	  .edx = BIT(20) | BIT(22) | BIT(24) | BIT(25) },
	{ LEAF_XSAVE, 1, .ecx = BIT(11) | BIT(12) },
	{ 0x80000026, 0, ALL, ALL, ALL, ALL }, /* the host's topology */
};

/* The bits that say that a feature exists, apart from those that we set ourselves. */
static const struct cpuid_mask features[] = {
	{ LEAF_FEATURES, .ecx = ALL, .edx = ALL & ~EDX_HTT },
	{ LEAF_MORE_FEATURES, 0, 0, ALL, ALL, ALL },
	{ LEAF_MORE_FEATURES, 1, .eax = ALL },
	{ LEAF_XSAVE, 0, .eax = ALL, .edx = ALL },
	{ LEAF_XSAVE, 1, .eax = ALL, .ecx = ALL },
	{ LEAF_KVM_FEATURES, .eax = ALL },
	{ LEAF_AMD_FEATURES, .ecx = ALL & ~AMD_ECX_TOPOEXT, .edx = ALL },
	{ LEAF_SIZES, .ebx = ALL },
};

struct kvm_cpuid2 *cpuid_alloc(uint32_t entries)
{
	struct kvm_cpuid2 *table = xcalloc(1, sizeof(*table) + entries * sizeof(table->entries[0]));

	table->nent = entries;
	return table;
}

static struct kvm_cpuid_entry2 *find(struct kvm_cpuid2 *table, uint32_t leaf, uint32_t subleaf)
{
	for (uint32_t i = 0; i < table->nent; i++)
		if (table->entries[i].function == leaf && table->entries[i].index == subleaf)
			return &table->entries[i];
	return NULL;
}

struct kvm_cpuid_entry2 cpuid_get(struct kvm_cpuid2 *table, uint32_t leaf, uint32_t subleaf)
{
	struct kvm_cpuid_entry2 *entry = find(table, leaf, subleaf);

	return entry ? *entry : (struct kvm_cpuid_entry2){ 0 };
}

bool cpuid_has_all(struct kvm_cpuid2 *table, const struct cpuid_mask *bits)
{
	struct kvm_cpuid_entry2 here = cpuid_get(table, bits->leaf, bits->subleaf);

	return !((bits->eax & ~here.eax) | (bits->ebx & ~here.ebx) | (bits->ecx & ~here.ecx) |
		 (bits->edx & ~here.edx));
}

struct kvm_cpuid2 *cpuid_supported(int kvm_fd, struct error *err)
{
	struct kvm_cpuid2 *table = cpuid_alloc(CPUID_ENTRIES_MAX - 2 * TOPOLOGY_SUBLEAVES);
	struct kvm_cpuid_entry2 *entry;

	if (kvm_call(kvm_fd, KVM_GET_SUPPORTED_CPUID, table, err) < 0) {
		free(table);
		return NULL;
	}
	for (const struct cpuid_mask *mask = hidden; mask < hidden + ARRAY_SIZE(hidden); mask++) {
		if (!(entry = find(table, mask->leaf, mask->subleaf)))
			continue;
		entry->eax &= ~mask->eax;
		entry->ebx &= ~mask->ebx;
		entry->ecx &= ~mask->ecx;
		entry->edx &= ~mask->edx;
	}
	if ((entry = find(table, LEAF_FEATURES, 0))) {
		entry->ecx |= ECX_HYPERVISOR;
		if (ioctl(kvm_fd, KVM_CHECK_EXTENSION, KVM_CAP_TSC_DEADLINE_TIMER) > 0)
			entry->ecx |= ECX_TSC_DEADLINE;
	}
	return table;
}

struct topology {
	unsigned apic_id, count, threads_per_core;
	unsigned thread_bits, package_bits;
	bool is_amd, has_amd_caches;
};

static uint32_t with_field(uint32_t value, unsigned shift, unsigned width, uint32_t field)
{
	return (value & ~((BIT(width) - 1) << shift)) | field << shift;
}

static void rewrite_cache(struct kvm_cpuid_entry2 *entry, const struct topology *t)
{
	unsigned level = entry->eax >> 5 & 7;
	/* Intel counts ids, which come in powers of two; AMD counts processors. */
	unsigned package = t->is_amd ? t->count : 1u << t->package_bits;

	if (!(entry->eax & 31))
		return;
	entry->eax =
		with_field(entry->eax, 14, 12, (level < 3 ? t->threads_per_core : package) - 1);
	if (entry->function == LEAF_INTEL_CACHES)
		entry->eax = with_field(entry->eax, 26, 6, (package >> t->thread_bits) - 1);
}

static void rewrite(struct kvm_cpuid_entry2 *entry, const struct topology *t)
{
	switch (entry->function) {
	case LEAF_FEATURES:
		entry->ebx = t->apic_id << 24 | 1u << t->package_bits << 16 | (entry->ebx & 0xffff);
		entry->edx |= EDX_HTT;
		break;
	case LEAF_MORE_FEATURES:
		/* A precise timer, and a way to hold a core asleep. Not in hidden[], since a saved
		 * guest that was told of it cannot go on without. */
		entry->ecx &= entry->index ? ALL : ~(uint32_t)bit_WAITPKG;
		break;
	case LEAF_INTEL_CACHES:
	case LEAF_AMD_CACHES:
		rewrite_cache(entry, t);
		break;
	case LEAF_AMD_FEATURES:
		entry->ecx |= t->has_amd_caches ? AMD_ECX_TOPOEXT : 0;
		break;
	case LEAF_BRAND ... LEAF_BRAND + 2: /* KVM leaves the name empty */
		__cpuid(entry->function, entry->eax, entry->ebx, entry->ecx, entry->edx);
		break;
	case LEAF_SIZES:
		entry->ecx = t->is_amd ? t->package_bits << 12 | (t->count - 1) : 0;
		break;
	case LEAF_AMD_TOPOLOGY:
		entry->eax = t->apic_id;
		entry->ebx = (t->threads_per_core - 1) << 8 | t->apic_id >> t->thread_bits;
		entry->ecx = entry->edx = 0;
		break;
	}
}

static void add_topology(struct kvm_cpuid2 *table, uint32_t leaf, const struct topology *t)
{
	/* Threads, cores, and the end of the list. */
	const unsigned bits[TOPOLOGY_SUBLEAVES] = { t->thread_bits, t->package_bits, 0 };
	const unsigned counts[TOPOLOGY_SUBLEAVES] = { t->threads_per_core, t->count, 0 };

	for (uint32_t level = 0; level < TOPOLOGY_SUBLEAVES; level++)
		table->entries[table->nent++] = (struct kvm_cpuid_entry2){
			.function = leaf,
			.index = level,
			.flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
			.eax = bits[level],
			.ebx = counts[level],
			.ecx = (counts[level] ? level + 1 : 0) << 8 | level,
			.edx = t->apic_id,
		};
}

struct kvm_cpuid2 *cpuid_for_vcpu(const struct kvm_cpuid2 *supported,
				  const struct machine_config *machine, unsigned index)
{
	struct kvm_cpuid2 *table = cpuid_alloc(supported->nent + 2 * TOPOLOGY_SUBLEAVES);
	struct topology t = { .apic_id = index, .count = machine->vcpu_count };

	table->nent = 0;
	for (uint32_t i = 0; i < supported->nent; i++)
		if (supported->entries[i].function != LEAF_TOPOLOGY &&
		    supported->entries[i].function != LEAF_TOPOLOGY_V2)
			table->entries[table->nent++] = supported->entries[i];

	struct kvm_cpuid_entry2 basic = cpuid_get(table, 0, 0);

	t.thread_bits = machine->smt && t.count > 1;
	t.threads_per_core = 1u << t.thread_bits;
	while (1u << t.package_bits < t.count)
		t.package_bits++;
	t.is_amd = basic.ebx != signature_INTEL_ebx;
	t.has_amd_caches =
		cpuid_get(table, LEAF_AMD_CACHES, 0).eax && find(table, LEAF_AMD_TOPOLOGY, 0);
	for (uint32_t i = 0; i < table->nent; i++)
		rewrite(&table->entries[i], &t);
	if (basic.eax >= LEAF_TOPOLOGY)
		add_topology(table, LEAF_TOPOLOGY, &t);
	if (basic.eax >= LEAF_TOPOLOGY_V2)
		add_topology(table, LEAF_TOPOLOGY_V2, &t);
	return table;
}

int cpuid_check_compatible(struct kvm_cpuid2 *saved, struct kvm_cpuid2 *supported,
			   enum cpu_baseline baseline, struct error *err)
{
	uint32_t was = cpuid_get(saved, LEAF_FEATURES, 0).eax;
	uint32_t is = cpuid_get(supported, LEAF_FEATURES, 0).eax;

	/* The low four bits are the stepping. */
	if (cpuid_get(saved, 0, 0).ebx != cpuid_get(supported, 0, 0).ebx ||
	    (baseline == BASELINE_NONE && was >> 4 != is >> 4))
		return error_set(err, 0,
				 "it was taken on another CPU model (signature %#x, and here %#x); "
				 "boot from the disk instead",
				 was, is);
	for (const struct cpuid_mask *mask = features; mask < features + ARRAY_SIZE(features);
	     mask++) {
		struct kvm_cpuid_entry2 told = cpuid_get(saved, mask->leaf, mask->subleaf);
		struct cpuid_mask needed = { mask->leaf,	   mask->subleaf,
					     told.eax & mask->eax, told.ebx & mask->ebx,
					     told.ecx & mask->ecx, told.edx & mask->edx };

		if (!cpuid_has_all(supported, &needed))
			return error_set(err, 0,
					 "it needs CPU features that this host lacks (CPUID leaf "
					 "%#x); boot from the disk instead",
					 mask->leaf);
	}
	return 0;
}

unsigned cpuid_physical_address_bits(struct kvm_cpuid2 *table)
{
	return MIN((cpuid_get(table, LEAF_SIZES, 0).eax & 0xff) ?: 36, 52);
}

bool cpuid_host_has_virtualization(void)
{
	unsigned eax, ebx, ecx, amd_ecx, edx;

	__cpuid(LEAF_FEATURES, eax, ebx, ecx, edx);
	__cpuid(LEAF_AMD_FEATURES, eax, ebx, amd_ecx, edx);
	return ecx & ECX_VMX || amd_ecx & AMD_ECX_SVM;
}
