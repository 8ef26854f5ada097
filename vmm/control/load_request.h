/* The body of PUT /snapshot/load, which both the front and the VM process read. */
#pragma once

#include "vmm/config/config.h"
#include "vmm/memory/memory.h"

struct override {
	char name[DESCRIPTOR_NAME_SIZE]; /* of the descriptor: drive:ID, net:ID or vsock */
	const char *path;
};

/* Its strings belong to the body. */
struct load_request {
	const char *state_path, *working_set_path, *read_log_path;
	const char
		*memory_paths[MEMORY_FILES_MAX]; /* the base, then the layers; NULL if not given */
	struct override overrides[DRIVES_MAX + INTERFACES_MAX + 1];
	unsigned override_count;
	bool resume, records_working_set, tracks_dirty_pages;
};

int load_request_parse(struct load_request *load, json_t *body, struct error *err);
