/* The devices that a configuration asks for. */
#pragma once

#include "vmm/vm/vm.h"

int vm_devices_create(struct vm *vm, struct error *err);
void vm_devices_destroy(struct vm *vm);
/* The handler of arch_mmio_window. */
bool vm_devices_access_mmio(struct vm *vm, const struct access *access);
/* Gives running devices the rate limits and the balloon's size that the configuration has now. */
void vm_devices_update(struct vm *vm);
/* fd stays the caller's. The old disk may be closed afterwards. */
int vm_devices_replace_disk(struct vm *vm, const char *id, int fd, struct error *err);
/* As PUT /drives/ID/changes answers; or NULL. */
json_t *vm_devices_take_changes(struct vm *vm, const char *id, struct error *err);
struct balloon_status vm_devices_balloon_status(struct vm *vm);
/* Takes fd over. */
int vm_devices_replace_dialer(struct vm *vm, int fd, struct error *err);
void vm_devices_transfer(struct vm *vm, struct state *state);
json_t *vm_devices_counters(struct vm *vm);

/* Of the first drive, just before the launch. It takes fd over, and does nothing with -1. */
int vm_devices_log_reads(struct vm *vm, int fd, struct error *err);
