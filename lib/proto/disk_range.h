/* Bytes of a disk, as a monitor logs its guest's reads and as an agent is told to preload them. */
#pragma once

#include <stdint.h>

/* A monitor logs this many of its guest's first reads. */
#define READ_LOG_MAX 16384

struct disk_range {
	uint64_t offset, len;
};
