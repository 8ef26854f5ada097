/* Model-specific registers. */
#pragma once

#include <linux/kvm.h>
#include <stdbool.h>

#include "lib/base/error.h"

#define MSRS_MAX 512

struct msr_list {
	uint32_t count;
	struct kvm_msr_entry entries[MSRS_MAX];
};

int msr_set_boot_values(int vcpu_fd, bool has_baseline, struct error *err);
/* Reads all that a snapshot needs, in an order in which they can be written back. */
int msr_save(int kvm_fd, int vcpu_fd, struct msr_list *list, struct error *err);
int msr_restore(int vcpu_fd, const struct msr_list *list, bool is_first_vcpu, struct error *err);
