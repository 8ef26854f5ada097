/*
 * Guest RAM: one private mapping, either anonymous or of saved files.
 *
 * Saved memory is a base file and up to MEMORY_LAYERS_MAX layers over it. Each is a sparse file as
 * large as RAM, followed by a trailer with a random id that the state file names. A layer holds the
 * pages that one VM changed, so restored VMs go on sharing the base's page cache.
 */
#pragma once

#include "devices/base/state.h"

#define MEMORY_LAYERS_MAX 8
#define MEMORY_FILES_MAX (1 + MEMORY_LAYERS_MAX)
/*
 * Each extent is a mapping of its own and splits another, so scattered changes are merged until
 * they are this few. That keeps all layers together under the usual vm.max_map_count of 65,530.
 */
#define MEMORY_EXTENTS_MAX 2048
#define MEMORY_ID_SIZE 16

struct memory_extent {
	uint64_t offset, len;
};

struct memory_file {
	uint8_t id[MEMORY_ID_SIZE];
	uint32_t extent_count;
	struct memory_extent *extents;
};

struct memory_layout {
	uint32_t file_count; /* 0 for a VM that was booted */
	struct memory_file files[MEMORY_FILES_MAX];
};

/* What a memory file was given while the VM ran. All zeroes is none. */
struct memory_draft {
	uint8_t id[MEMORY_ID_SIZE];
	bool *pages;
	uint64_t *digests;
};

struct memory {
	void *reservation;
	uint8_t *host;
	uint64_t size;
	struct memory_layout layout;
	int fds[MEMORY_FILES_MAX];
	unsigned fd_count;
	uint8_t saved_id[MEMORY_ID_SIZE]; /* of the last full snapshot or diff, or zeroes */
	uint64_t *digests; /* of the private pages at the last snapshot, if those are tracked */
	struct memory_draft draft;
	uint64_t *digest_key; /* NULL until the first digest is taken */
};

int memory_reserve(struct memory *memory, uint64_t size, struct error *err);
/* Maps the next file of memory->layout over what is there, and takes fd over. */
int memory_map_file(struct memory *memory, int fd, struct error *err);
/*
 * Once every file is mapped. Where none has data, the guest gets anonymous huge pages, which cost
 * one fault in place of 512 faults and copies. What has been written already stays as it is.
 */
int memory_map_fresh(struct memory *memory, const struct memory_extent *written,
		     uint32_t written_count, struct error *err);
void memory_destroy(struct memory *memory);
void memory_drop_draft(struct memory *memory);
bool memory_file_is_draft(const struct memory *memory, int fd);

bool memory_extent_is_valid(const struct memory_extent *extent, uint64_t size);
void memory_layout_transfer(struct memory_layout *layout, uint64_t size, struct state *state);

enum memory_file_kind {
	MEMORY_BASE,
	MEMORY_LAYER,
	MEMORY_DIFF
};

/* Writes the trailer. */
int memory_seal_file(const struct memory *memory, int fd, const uint8_t id[MEMORY_ID_SIZE],
		     enum memory_file_kind kind);
/* True if the file needs no other under it. */
bool memory_file_is_whole(int fd);
/* True if the diff has all that has changed since that file was written. */
bool memory_diff_follows(int diff_fd, int older_fd);
