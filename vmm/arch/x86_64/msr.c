#include "vmm/arch/x86_64/msr.h"

#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "vmm/vm/vm.h"

#define MSR_TSC 0x10
#define MSR_ARCH_CAPABILITIES 0x10a
#define MSR_MISC_ENABLE 0x1a0
#define MSR_MTRR_DEFAULT_TYPE 0x2ff
#define MSR_TSC_DEADLINE 0x6e0
#define MSR_AMD_HWCR 0xc0010015
#define KVM_MSRS_PER_CALL 255

/*
 * Of ARCH_CAPABILITIES: the flaws that servers have been free of since 2019, which a guest with a
 * baseline may count on; and the two bits that tell of a flaw.
 */
#define COMMON_IMMUNITIES (BIT(0) | BIT(1) | BIT(3) | BIT(5) | BIT(6))
#define STATED_FLAWS (BIT(2) | BIT(19))

struct msr_range {
	uint32_t first, last;
};

/* CPUID promises the MTRRs, and KVM's own list leaves them out. */
static const struct msr_range implied[] = {
	{ 0x200, 0x20f }, { 0x250, 0x250 }, { 0x258, 0x259 }, { 0x268, 0x26f }, { 0x2ff, 0x2ff },
};

/* Of what guests are not offered. KVM's values for these differ from one kernel to the next. */
static const struct msr_range left_out[] = {
	/* SMM */
	{ 0x34, 0x34 },
	{ 0x9e, 0x9e },
	/* VMX, SVM and Hyper-V */
	{ 0x480, 0x493 },
	{ 0xc0000104, 0xc0000104 },
	{ 0x40000000, 0x400001ff },
	/* Intel's performance counters and tracing, and then AMD's counters */
	{ 0xc1, 0xd2 },
	{ 0x186, 0x197 },
	{ 0x309, 0x393 },
	{ 0x3f1, 0x3f2 },
	{ 0x560, 0x600 },
	{ 0xc0000300, 0xc0000303 },
	{ 0xc0010000, 0xc0010007 },
	{ 0xc0010200, 0xc001020b },
};

/* KVM stops at the first entry that it refuses, and gives the number done. */
static uint32_t exchange(int fd, unsigned long request, struct kvm_msr_entry *entries,
			 uint32_t count)
{
	autofree struct kvm_msrs *batch = xcalloc(1, sizeof(*batch) + count * sizeof(*entries));

	batch->nmsrs = count;
	memcpy(batch->entries, entries, count * sizeof(*entries));

	int done = ioctl(fd, request, batch);

	if (done <= 0)
		return 0;
	memcpy(entries, batch->entries, done * sizeof(*entries));
	return done;
}

static bool set_one(int fd, uint32_t index, uint64_t value)
{
	return exchange(fd, KVM_SET_MSRS, &(struct kvm_msr_entry){ index, .data = value }, 1);
}

/* 0 if this vCPU has no such register. */
static uint64_t get_one(int fd, uint32_t index)
{
	struct kvm_msr_entry entry = { .index = index };

	exchange(fd, KVM_GET_MSRS, &entry, 1);
	return entry.data;
}

int msr_set_boot_values(int vcpu_fd, bool has_baseline, struct error *err)
{
	uint64_t capabilities = has_baseline ? get_one(vcpu_fd, MSR_ARCH_CAPABILITIES) : 0;

	if (capabilities && !set_one(vcpu_fd, MSR_ARCH_CAPABILITIES,
				     capabilities & (COMMON_IMMUNITIES | STATED_FLAWS)))
		return error_set(err, 0, "KVM refused the baseline's ARCH_CAPABILITIES");

	/* Memory is write-back; with MTRRs off, Linux would not use PAT either. */
	if (!set_one(vcpu_fd, MSR_MTRR_DEFAULT_TYPE, BIT(11) | 6))
		return error_set(err, 0, "KVM refused to turn on the MTRRs");
	/* The rest are niceties that not every KVM has: fast strings, and a TSC at P0 frequency. */
	set_one(vcpu_fd, MSR_MISC_ENABLE, get_one(vcpu_fd, MSR_MISC_ENABLE) | 1);
	set_one(vcpu_fd, MSR_AMD_HWCR, BIT(24));
	return 0;
}

static bool is_left_out(uint32_t index)
{
	for (size_t i = 0; i < ARRAY_SIZE(left_out); i++)
		if (index >= left_out[i].first && index <= left_out[i].last)
			return true;
	return false;
}

static void add(struct msr_list *list, uint32_t index)
{
	list->entries[list->count++] = (struct kvm_msr_entry){ .index = index };
}

static int list_candidates(int kvm_fd, struct msr_list *list, struct error *err)
{
	const uint32_t room = MSRS_MAX - 32; /* what we add ourselves takes the rest */
	autofree struct kvm_msr_list *known = xcalloc(1 + room, sizeof(uint32_t));

	known->nmsrs = room;
	if (kvm_call(kvm_fd, KVM_GET_MSR_INDEX_LIST, known, err) < 0)
		return -1;
	list->count = 0;
	for (uint32_t i = 0; i < known->nmsrs; i++)
		if (!is_left_out(known->indices[i]) && known->indices[i] != MSR_TSC_DEADLINE)
			add(list, known->indices[i]);
	for (size_t i = 0; i < ARRAY_SIZE(implied); i++)
		for (uint32_t index = implied[i].first; index <= implied[i].last; index++)
			add(list, index);
	add(list, MSR_TSC_DEADLINE); /* which has to go last */
	return 0;
}

static uint64_t saved_value(const struct msr_list *list, uint32_t index)
{
	for (uint32_t i = 0; i < list->count; i++)
		if (list->entries[i].index == index)
			return list->entries[i].data;
	return 0;
}

int msr_save(int kvm_fd, int vcpu_fd, struct msr_list *list, struct error *err)
{
	if (list_candidates(kvm_fd, list, err) < 0)
		return -1;
	for (uint32_t at = 0; at < list->count;) {
		uint32_t asked = MIN(list->count - at, KVM_MSRS_PER_CALL);
		uint32_t done = exchange(vcpu_fd, KVM_GET_MSRS, list->entries + at, asked);

		at += done;
		if (done < asked) /* listed, but this vCPU does not have it */
			memmove(list->entries + at, list->entries + at + 1,
				(--list->count - at) * sizeof(list->entries[0]));
	}
	if (!saved_value(list, MSR_TSC))
		return error_set(err, 0, "KVM did not give the vCPU's TSC");

	struct kvm_msr_entry *last = &list->entries[list->count - 1];

	/* It reads as 0 once it has expired, though the guest may never have had the interrupt. */
	if (last->index == MSR_TSC_DEADLINE && !last->data)
		last->data = saved_value(list, MSR_TSC);
	return 0;
}

int msr_restore(int vcpu_fd, const struct msr_list *list, bool is_first_vcpu, struct error *err)
{
	/* KVM would take any value, and the guest would go without defences that it needs here. */
	if (saved_value(list, MSR_ARCH_CAPABILITIES) & COMMON_IMMUNITIES &
	    ~get_one(vcpu_fd, MSR_ARCH_CAPABILITIES))
		return error_set(err, 0,
				 "it counts on a CPU without flaws that this host's has; boot from "
				 "the disk instead");
	/*
	 * KVM takes a TSC within a second of the last one written as a wish to be in step with it.
	 * That is right among our vCPUs; but before Linux 6.7 the 0 of a new vCPU counts too, and
	 * would send a young guest back in time. A distant value first breaks that link.
	 */
	if (is_first_vcpu)
		set_one(vcpu_fd, MSR_TSC, saved_value(list, MSR_TSC) + BIT(44));

	for (uint32_t at = 0; at < list->count;) {
		struct kvm_msr_entry batch[KVM_MSRS_PER_CALL];
		uint32_t asked = MIN(list->count - at, KVM_MSRS_PER_CALL);

		memcpy(batch, list->entries + at, asked * sizeof(*batch));

		uint32_t done = exchange(vcpu_fd, KVM_SET_MSRS, batch, asked);

		at += done;
		if (done == asked)
			continue;

		const struct kvm_msr_entry *refused = &list->entries[at++];

		/* That is harmless if the value is there, or if it is 0 and the register is not. */
		if (!is_left_out(refused->index) &&
		    get_one(vcpu_fd, refused->index) != refused->data)
			return error_set(err, 0, "KVM refused MSR %#x", refused->index);
	}
	return 0;
}
