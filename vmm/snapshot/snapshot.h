/* Saving a paused VM, and making a new one from that (docs/reference/monitor-snapshots.md). */
#pragma once

#include "vmm/vm/vm.h"

enum snapshot_type {
	SNAPSHOT_FULL,
	SNAPSHOT_LAYER,
	SNAPSHOT_DIFF
};

/* Fills an empty file with most of the memory while the VM runs, for a shorter pause. */
int snapshot_draft(struct vm *vm, int memory_fd, struct error *err);
/*
 * Both files must be empty, or the second the draft; sync makes them and the disks durable. A
 * failure changes nothing but the draft, which is used up.
 */
int snapshot_create(struct vm *vm, enum snapshot_type type, int state_fd, int memory_fd, bool sync,
		    struct error *err);

/*
 * Fills the empty config and gives a VM that is ready to launch. fds has the state file
 * ("snapshot"), the memory files ("memory", "memory:1", ...) and every device's descriptor,
 * and may have a "working-set".
 */
struct vm *snapshot_load(struct vm_host *host, struct vm_config *config, struct descriptors *fds,
			 bool records_working_set, struct error *err);
