#include <cpuid.h>

#include "tests/unit/test.h"
#include "vmm/arch/x86_64/baseline.h"
#include "vmm/vm/vm.h"

#define CACHE(level, sharing) (3 | (level) << 5 | ((sharing)-1) << 14)

/* Hosts with 128 threads in a package, seen from the thread with APIC id 77. */
static const struct kvm_cpuid_entry2 intel[] = {
	{ 0, .eax = 0x1f, .ebx = signature_INTEL_ebx },
	{ 1, .eax = 0x806f8, .ebx = 77 << 24 | 128 << 16 | 0x800, .ecx = bit_AVX | 1 << 5 },
	{ 4, 0, .eax = 63u << 26 | CACHE(1, 2) },
	{ 4, 1, .eax = 63u << 26 | CACHE(3, 128) },
	{ 4, 2 },
	{ 7, 0, .ebx = bit_AVX2 | bit_SGX, .ecx = bit_WAITPKG },
	{ 0xb, 0, .eax = 1, .ebx = 2, .edx = 77 },
	{ 0x1f, 0, .eax = 1, .ebx = 2, .edx = 77 },
	{ 0x1f, 3, .eax = 9, .ebx = 256, .edx = 77 },
	{ 0x80000001 },
	{ 0x80000008, .eax = 46 },
};

static const struct kvm_cpuid_entry2 amd[] = {
	{ 0, .eax = 0x10, .ebx = signature_AMD_ebx },
	{ 1, .eax = 0xa00f11, .ebx = 77 << 24 | 128 << 16 | 0x800, .ecx = bit_AVX },
	{ 7, 0, .ebx = bit_AVX2 },
	{ 0xb, 0, .eax = 1, .ebx = 2, .edx = 77 },
	{ 0x80000001, .ecx = 1 << 2 },
	{ 0x80000008, .eax = 48, .ecx = 7 << 12 | 127 },
	{ 0x8000001d, 0, .eax = CACHE(1, 2) },
	{ 0x8000001d, 1, .eax = CACHE(3, 16) },
	{ 0x8000001e, .eax = 77, .ebx = 0x126, .ecx = 0x301 },
};

static bool host_is_amd;

/* Stands in for KVM. */
int kvm_call_named(int fd, unsigned long request, uintptr_t argument, const char *name,
		   struct error *err)
{
	struct kvm_cpuid2 *table = (void *)argument;

	require(request == KVM_GET_SUPPORTED_CPUID);
	table->nent = host_is_amd ? ARRAY_SIZE(amd) : ARRAY_SIZE(intel);
	memcpy(table->entries, host_is_amd ? amd : intel, table->nent * sizeof(*table->entries));
	return 0;
}

static struct kvm_cpuid2 *host(bool is_amd)
{
	struct error err;

	host_is_amd = is_amd;
	return cpuid_supported(-1, &err);
}

static struct kvm_cpuid_entry2 *leaf(struct kvm_cpuid2 *table, uint32_t function, uint32_t index)
{
	struct kvm_cpuid_entry2 *found = NULL;

	for (uint32_t i = 0; i < table->nent; i++) {
		if (table->entries[i].function == function && table->entries[i].index == index) {
			require(!found);
			found = &table->entries[i];
		}
	}
	return found;
}

static const struct shape {
	unsigned vcpus, threads_per_core, id_bits;
} shapes[] = { { 1, 1, 0 }, { 2, 1, 1 }, { 2, 2, 1 },  { 3, 1, 2 },
	       { 6, 1, 3 }, { 6, 2, 3 }, { 32, 1, 5 }, { 32, 2, 5 } };

static unsigned sharers(const struct kvm_cpuid_entry2 *cache)
{
	return (cache->eax >> 14 & 0xfff) + 1;
}

static void check_levels(struct kvm_cpuid2 *table, uint32_t function, const struct shape *shape,
			 unsigned id)
{
	const uint32_t expected[][4] = {
		{ shape->threads_per_core - 1, shape->threads_per_core, 0x100, id },
		{ shape->id_bits, shape->vcpus, 0x201, id },
		{ 0, 0, 2, id },
	};

	for (unsigned level = 0; level < ARRAY_SIZE(expected); level++) {
		const struct kvm_cpuid_entry2 *entry = leaf(table, function, level);

		ck_assert_uint_eq(entry->eax, expected[level][0]);
		ck_assert_uint_eq(entry->ebx, expected[level][1]);
		ck_assert_uint_eq(entry->ecx, expected[level][2]);
		ck_assert_uint_eq(entry->edx, expected[level][3]);
	}
	ck_assert_ptr_null(leaf(table, function, 3));
}

static struct kvm_cpuid2 *checked_table(bool is_amd, const struct shape *shape, unsigned id)
{
	struct machine_config machine = { .vcpu_count = shape->vcpus,
					  .smt = shape->threads_per_core == 2 };
	autofree struct kvm_cpuid2 *supported = host(is_amd);
	struct kvm_cpuid2 *table = cpuid_for_vcpu(supported, &machine, id);
	struct error err;

	ck_assert_uint_eq(leaf(table, 1, 0)->ebx, id << 24 | 1 << shape->id_bits << 16 | 0x800);
	ck_assert(leaf(table, 1, 0)->edx & BIT(28));
	check_levels(table, 0xb, shape, id);
	ck_assert_int_eq(cpuid_check_compatible(table, supported, BASELINE_NONE, &err), 0);
	return table;
}

TEST_EACH(intel_guest_sees_only_its_own_topology, ARRAY_SIZE(shapes))
{
	const struct shape *shape = &shapes[variant];

	for (unsigned id = 0; id < shape->vcpus; id++) {
		autofree struct kvm_cpuid2 *table = checked_table(false, shape, id);

		check_levels(table, 0x1f, shape, id);
		ck_assert_uint_eq(sharers(leaf(table, 4, 0)), shape->threads_per_core);
		ck_assert_uint_eq(sharers(leaf(table, 4, 1)), BIT(shape->id_bits));
		ck_assert_uint_eq((leaf(table, 4, 0)->eax >> 26) + 1,
				  BIT(shape->id_bits) / shape->threads_per_core);
		ck_assert_uint_eq(leaf(table, 4, 2)->eax, 0);
	}
}

TEST_EACH(amd_guest_sees_only_its_own_topology, ARRAY_SIZE(shapes))
{
	const struct shape *shape = &shapes[variant];

	for (unsigned id = 0; id < shape->vcpus; id++) {
		autofree struct kvm_cpuid2 *table = checked_table(true, shape, id);
		const uint32_t identity[] = {
			id, (shape->threads_per_core - 1) << 8 | id / shape->threads_per_core, 0, 0
		};

		ck_assert_ptr_null(leaf(table, 0x1f, 0));
		ck_assert(leaf(table, 0x80000001, 0)->ecx & BIT(22));
		ck_assert_uint_eq(leaf(table, 0x80000008, 0)->ecx,
				  shape->id_bits << 12 | (shape->vcpus - 1));
		ck_assert_uint_eq(sharers(leaf(table, 0x8000001d, 0)), shape->threads_per_core);
		ck_assert_uint_eq(sharers(leaf(table, 0x8000001d, 1)), shape->vcpus);
		ck_assert(!memcmp(&leaf(table, 0x8000001e, 0)->eax, identity, sizeof(identity)));
	}
}

TEST_EACH(nested_virtualization_and_sgx_are_hidden, 2)
{
	autofree struct kvm_cpuid2 *table = host(variant);

	ck_assert_uint_eq(leaf(table, 1, 0)->ecx, bit_AVX | BIT(31));
	ck_assert_uint_eq(leaf(table, 7, 0)->ebx, bit_AVX2);
	ck_assert_uint_eq(leaf(table, 0x80000001, 0)->ecx, 0);
	ck_assert_uint_eq(cpuid_physical_address_bits(table), variant ? 48 : 46);
}

TEST(other_vendor_or_model_is_refused_but_another_stepping_is_not)
{
	autofree struct kvm_cpuid2 *saved = host(false);
	autofree struct kvm_cpuid2 *here = host(false);
	autofree struct kvm_cpuid2 *other = host(true);
	struct error err;

	leaf(other, 1, 0)->eax = leaf(saved, 1, 0)->eax;
	ck_assert_int_lt(cpuid_check_compatible(saved, other, BASELINE_NONE, &err), 0);
	leaf(here, 1, 0)->eax ^= 1;
	ck_assert_int_eq(cpuid_check_compatible(saved, here, BASELINE_NONE, &err), 0);
	leaf(here, 1, 0)->eax ^= 0x10;
	ck_assert_int_lt(cpuid_check_compatible(saved, here, BASELINE_NONE, &err), 0);
	assert_contains(err.text, "another CPU model");
}

TEST(missing_feature_is_refused_but_an_extra_one_is_not)
{
	autofree struct kvm_cpuid2 *poor = host(true);
	autofree struct kvm_cpuid2 *rich = host(true);
	struct error err;

	leaf(poor, 7, 0)->ebx = 0;
	ck_assert_int_eq(cpuid_check_compatible(poor, rich, BASELINE_NONE, &err), 0);
	ck_assert_int_lt(cpuid_check_compatible(rich, poor, BASELINE_NONE, &err), 0);
	assert_contains(err.text, "leaf 0x7");
}

TEST(waitpkg_is_kept_from_a_new_guest_and_left_to_a_saved_one)
{
	autofree struct kvm_cpuid2 *here = host(false);
	autofree struct kvm_cpuid2 *fresh =
		cpuid_for_vcpu(here, &(struct machine_config){ .vcpu_count = 1 }, 0);
	autofree struct kvm_cpuid2 *saved = host(false);
	struct error err;

	ck_assert_uint_eq(leaf(fresh, 7, 0)->ecx, 0);
	ck_assert_uint_eq(leaf(saved, 7, 0)->ecx, bit_WAITPKG);
	ck_assert_int_eq(cpuid_check_compatible(saved, here, BASELINE_NONE, &err), 0);
}

/* Of a CPU that has every feature that there is a bit for. */
static struct kvm_cpuid2 *rich_cpu(uint32_t vendor, uint32_t signature)
{
	static const uint32_t leaves[][2] = { { 0 },	      { 1 },	     { 7 },
					      { 7, 1 },	      { 0xd },	     { 0xd, 1 },
					      { 0xd, 9 },     { 0x24 },	     { 0x80000001 },
					      { 0x80000008 }, { 0x80000021 } };
	struct kvm_cpuid2 *table = cpuid_alloc(ARRAY_SIZE(leaves));

	for (size_t i = 0; i < ARRAY_SIZE(leaves); i++)
		table->entries[i] = (struct kvm_cpuid_entry2){ leaves[i][0], leaves[i][1], 0,  ~0u,
							       ~0u,	     ~0u,	   ~0u };
	leaf(table, 0, 0)->ebx = vendor;
	leaf(table, 1, 0)->eax = signature;
	return table;
}

TEST(a_baseline_keeps_its_level_and_hides_what_it_does_not_know)
{
	static const uint32_t vector_state[] = { [BASELINE_V3] = 7, [BASELINE_V4] = 0xe7 };
	struct error err;

	for (enum cpu_baseline level = BASELINE_V2; level <= BASELINE_V4; level++) {
		autofree struct kvm_cpuid2 *table = rich_cpu(signature_INTEL_ebx, 0x806f8);

		ck_assert_int_eq(baseline_apply(table, level, &err), 0);
		ck_assert(leaf(table, 1, 0)->ecx & bit_SSE4_2);
		ck_assert_int_eq(!!(leaf(table, 7, 0)->ebx & bit_AVX2), level >= BASELINE_V3);
		ck_assert_int_eq(!!(leaf(table, 7, 0)->ebx & bit_AVX512VL), level == BASELINE_V4);
		ck_assert_uint_eq(leaf(table, 0xd, 0)->eax, vector_state[level]);
		ck_assert_uint_eq(leaf(table, 0x80000008, 0)->eax >> 8, 48);
		ck_assert(!leaf(table, 7, 1)->eax && !leaf(table, 0xd, 9)->eax &&
			  !leaf(table, 0x24, 0)->ebx && !leaf(table, 0x80000021, 0)->eax);
	}
}

TEST(with_a_baseline_another_model_will_do_but_not_another_vendor_or_a_lower_level)
{
	autofree struct kvm_cpuid2 *saved = rich_cpu(signature_AMD_ebx, 0xa10f11);
	autofree struct kvm_cpuid2 *older = rich_cpu(signature_AMD_ebx, 0x830f10);
	autofree struct kvm_cpuid2 *other = rich_cpu(signature_INTEL_ebx, 0x806f8);
	struct error err;

	leaf(older, 1, 0)->ecx &= ~BIT(17); /* PCID */
	leaf(older, 7, 0)->ebx &= ~bit_AVX512F;
	ck_assert_int_eq(baseline_apply(saved, BASELINE_V3, &err), 0);
	ck_assert_int_eq(cpuid_check_compatible(saved, older, BASELINE_V3, &err), 0);
	ck_assert_int_lt(cpuid_check_compatible(saved, other, BASELINE_V3, &err), 0);
	leaf(older, 7, 0)->ebx &= ~bit_AVX2;
	ck_assert_int_lt(cpuid_check_compatible(saved, older, BASELINE_V3, &err), 0);
	ck_assert_int_lt(baseline_apply(older, BASELINE_V4, &err), 0);
	assert_contains(err.text, "falls short of x86-64-v3");
}
