#pragma once

#include "vmm/vm/arch.h"

struct arch_vm {
	int gic_fd;
	uint32_t cpu_features;		/* a bit for each KVM_ARM_VCPU_* */
	uint32_t affinities[VCPUS_MAX]; /* from each vCPU's MPIDR_EL1 */
	uint32_t rtc_offset;		/* seconds ahead of the host's clock */
};
