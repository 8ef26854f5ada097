/* The vCPUs and their threads. */
#pragma once

#include <linux/kvm.h>

#include "vmm/base/thread.h"

enum vcpu_exit {
	VCPU_EXIT_PORT,
	VCPU_EXIT_MMIO,
	VCPU_EXIT_SIGNAL,
	VCPU_EXIT_SHUTDOWN,
	VCPU_EXIT_FAILURE,
	VCPU_EXIT_KINDS,
};

extern const char *const vcpu_exit_names[VCPU_EXIT_KINDS];

struct vcpu {
	struct vm *vm;
	unsigned index;
	int fd;
	struct kvm_run *run;
	pthread_t thread;
	uint64_t exits[VCPU_EXIT_KINDS]; /* to user space; atomic */
};

struct vcpu_set {
	struct vcpu *vcpus;
	unsigned count;
	size_t run_size;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool should_run;
	unsigned active; /* those that are not parked */
};

/* Even after a failure the set is ready for vcpu_set_destroy. */
int vcpu_set_init(struct vcpu_set *set, struct vm *vm, unsigned count, struct error *err);
void vcpu_set_destroy(struct vcpu_set *set);

/* The threads start parked. */
void vcpu_set_start(struct vcpu_set *set, struct thread_group *group);
void vcpu_set_resume(struct vcpu_set *set);
/* True once every vCPU is parked, with no instruction half done. */
bool vcpu_set_pause(struct vcpu_set *set, uint64_t deadline_ns);
