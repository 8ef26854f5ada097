/*
 * The pages that a restored guest is expected to touch first. Mapping them in one go spares it a
 * VM exit for each. It is only a hint: a wrong one costs time and memory, and changes no byte.
 */
#pragma once

#include "vmm/vm/vm.h"

struct page_runs {
	uint32_t count;
	struct memory_extent *items;
};

/* All zeroes is none. */
struct working_set {
	struct page_runs read, written;
};

/* Before the launch. Without it, a saved set also has the neighbours of each page that was read. */
void working_set_watch(const struct vm *vm);
/* Writes those that this VM has touched since its restore into an empty file. */
int working_set_save(const struct vm *vm, int fd, struct error *err);

/* Once the memory is mapped: makes the private copies, before KVM has to hear of each. */
void working_set_begin(struct working_set *set, const struct vm *vm, int fd);
/* Once the vCPUs have their state, and before the launch. */
void working_set_complete(const struct working_set *set, const struct vm *vm);
void working_set_free(struct working_set *set);

#define autoworkingset __attribute__((cleanup(working_set_free)))
