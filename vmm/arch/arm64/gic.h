/*
 * KVM's GICv3. MSI-X goes through a GICv2m frame, which turns a message into a shared interrupt;
 * unlike an ITS, that has no state to save and no tables in the guest's memory.
 */
#pragma once

#include "vmm/vm/vm.h"

/* Once all vCPUs exist: they get their redistributors in the order that they were made. */
int gic_create(struct vm *vm, struct error *err);
bool gic_access_msi_frame(struct vm *vm, const struct access *access);
/* With every vCPU stopped. */
void gic_transfer(struct vm *vm, struct state *state);
