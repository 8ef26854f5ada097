#include "vmm/arch/x86_64/msr.h"

#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "vmm/vm/vm.h"

#define MSR_TSC 0x10
#define MSR_MISC_ENABLE 0x1a0
#define MSR_MTRR_DEFAULT_TYPE 0x2ff
#define MSR_TSC_DEADLINE 0x6e0
#define MSR_AMD_HWCR 0xc0010015
#define KVM_MSRS_PER_CALL 255

struct msr_range {
	uint32_t first, last;
};

/* CPUID promises the MTRRs, and KVM's own list leaves them out. */
static const struct msr_range implied[] = {
	{ 0x200, 0x20f }, { 0x250, 0x250 }, { 0x258, 0x259 }, { 0x268, 0x26f }, { 0x2ff, 0x2ff },
};

/* VMX and Hyper-V, which guests are not offered; and the deadline, which has to go last. */
static const struct msr_range left_out[] = {
	{ 0x480, 0x493 },
	{ 0x40000000, 0x400001ff },
	{ MSR_TSC_DEADLINE, MSR_TSC_DEADLINE },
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

int msr_set_boot_values(int vcpu_fd, struct error *err)
{
	struct kvm_msr_entry misc = { .index = MSR_MISC_ENABLE };

	/* Memory is write-back; with MTRRs off, Linux would not use PAT either. */
	if (!set_one(vcpu_fd, MSR_MTRR_DEFAULT_TYPE, BIT(11) | 6))
		return error_set(err, 0, "KVM refused to turn on the MTRRs");
	/* The rest are niceties that not every KVM has: fast strings, and a TSC at P0 frequency. */
	if (exchange(vcpu_fd, KVM_GET_MSRS, &misc, 1))
		set_one(vcpu_fd, MSR_MISC_ENABLE, misc.data | 1);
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
		if (!is_left_out(known->indices[i]))
			add(list, known->indices[i]);
	for (size_t i = 0; i < ARRAY_SIZE(implied); i++)
		for (uint32_t index = implied[i].first; index <= implied[i].last; index++)
			add(list, index);
	add(list, MSR_TSC_DEADLINE);
	return 0;
}

static uint64_t saved_tsc(const struct msr_list *list)
{
	for (uint32_t i = 0; i < list->count; i++)
		if (list->entries[i].index == MSR_TSC)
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
	if (!saved_tsc(list))
		return error_set(err, 0, "KVM did not give the vCPU's TSC");

	struct kvm_msr_entry *last = &list->entries[list->count - 1];

	/* It reads as 0 once it has expired, though the guest may never have had the interrupt. */
	if (last->index == MSR_TSC_DEADLINE && !last->data)
		last->data = saved_tsc(list);
	return 0;
}

int msr_restore(int vcpu_fd, const struct msr_list *list, bool is_first_vcpu, struct error *err)
{
	/*
	 * KVM takes a TSC within a second of the last one written as a wish to be in step with it.
	 * That is right among our vCPUs; but before Linux 6.7 the 0 of a new vCPU counts too, and
	 * would send a young guest back in time. A distant value first breaks that link.
	 */
	if (is_first_vcpu)
		set_one(vcpu_fd, MSR_TSC, saved_tsc(list) + BIT(44));

	for (uint32_t at = 0; at < list->count;) {
		struct kvm_msr_entry batch[KVM_MSRS_PER_CALL];
		uint32_t asked = MIN(list->count - at, KVM_MSRS_PER_CALL);

		memcpy(batch, list->entries + at, asked * sizeof(*batch));

		uint32_t done = exchange(vcpu_fd, KVM_SET_MSRS, batch, asked);

		at += done;
		if (done == asked)
			continue;
		/* Some can be read and not written, which is harmless if the value is there. */
		if (!exchange(vcpu_fd, KVM_GET_MSRS, batch + done, 1) ||
		    batch[done].data != list->entries[at].data)
			return error_set(err, 0, "KVM refused MSR %#x", list->entries[at].index);
		at++;
	}
	return 0;
}
