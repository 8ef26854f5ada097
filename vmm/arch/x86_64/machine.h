#pragma once

#include "devices/legacy/keyboard.h"
#include "vmm/vm/arch.h"

struct arch_vm {
	uint32_t pci_address;
	struct keyboard keyboard;
	struct kvm_cpuid2 *cpuids[VCPUS_MAX]; /* as each vCPU was given them */
};
