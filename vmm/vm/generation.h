/*
 * The VM generation ID (VMGenID): random bytes in the guest's memory that change at each restore.
 * Linux then reseeds its generator, so that copies of one snapshot do not share it.
 */
#pragma once

#include "vmm/vm/vm.h"

#define GENERATION_ID_SIZE 16

/* Both do nothing in a machine without the device. */
void generation_begin(struct vm *vm);
/* Once the interrupt controller has been restored, and before the vCPUs run. */
int generation_renew(struct vm *vm, struct error *err);
