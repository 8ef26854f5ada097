/* A real snapshot of a small VM that has one of each device, and files of each kind. */
#pragma once

#include "tests/fuzz/monitor/pretend_kvm.h"

enum file_kind {
	FILE_KERNEL = 'k',
	FILE_DISK = 'd',
	FILE_EMPTY = 'e',
	FILE_LISTENER = 'l',
	FILE_SOCKET = 's', /* a TAP or a dialer */
	FILE_SAVED_STATE = 'S',
	FILE_SAVED_MEMORY = 'M',
};

struct saved_vm {
	struct vm_host host;
	int state_fd, memory_fd;
};

void saved_vm_make(struct saved_vm *saved);
/* A new descriptor, or -1 for a kind that there is not. */
int saved_vm_open(const struct saved_vm *saved, enum file_kind kind);
/* Adds what the VM's devices need. */
void saved_vm_add_devices(const struct saved_vm *saved, struct descriptors *fds);
