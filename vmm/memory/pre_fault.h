/* KVM_PRE_FAULT_MEMORY of Linux 6.11, which older headers lack. */
#pragma once

#include <linux/kvm.h>
#include <stdint.h>
#include <sys/ioctl.h>

struct pre_fault {
	uint64_t address, size, flags, padding[5];
};

#define PRE_FAULT_REQUEST _IOWR(KVMIO, 0xd5, struct pre_fault)
