/* Which pieces of a disk have been written to, as a monitor tells whoever copies it in rounds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/proto/disk_range.h"

#define CHANGE_MAP_PIECES 32768

struct change_map {
	uint64_t piece_size;
	uint8_t bits[CHANGE_MAP_PIECES / 8]; /* the lowest bit first */
};

/* With nothing marked. The caller frees it. */
struct change_map *change_map_new(uint64_t disk_size);
/* The range must be on the disk. */
void change_map_mark(struct change_map *map, struct disk_range range);
/* Finds the next run of marks after *range, which starts as all zeroes. */
bool change_map_next(const struct change_map *map, uint64_t disk_size, struct disk_range *range);
