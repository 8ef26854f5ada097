/* What the command line chooses, and the fixed limits. See docs/reference/image-formats.md. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"

#define DEFAULT_MAX_BYTES (64 * GIB)
#define DEFAULT_MAX_ENTRIES UINT64_C(2000000)
#define HIGHEST_MAX_BYTES (4096 * GIB)
#define HIGHEST_MAX_ENTRIES UINT64_C(100000000)

#define PATH_BYTES_MAX 4095
#define NAME_BYTES_MAX 255
#define FOLDER_DEPTH_MAX 1024
#define SYMLINK_HOPS_MAX 40
#define HARD_LINKS_MAX 65000
#define TREE_MEMORY_MAX GIB
#define WINDOW_LOG_MAX 30 /* of the history that a decompressor keeps */
#define JSON_BYTES_MAX (8 * MIB)
#define SETTINGS_BYTES_MAX (256 * KIB)
#define LAYERS_MAX 512
#define INDEX_DEPTH_MAX 8
#define CPU_SECONDS_MAX 3600
#define ADDRESS_SPACE_MAX (4 * GIB)
#define STALL_SECONDS_MAX 30
#define STALLS_MAX 3
#define RETRIES_MAX 8
#define WAIT_SECONDS_MAX 300
#define REDIRECTS_MAX 10

#define REMEDY_DAMAGED "the image is damaged: export, download or build it again"
#define REMEDY_REBUILD "build the image without it"
#define REMEDY_BYTES "use a smaller image, or raise --max-bytes"
#define REMEDY_SPACE "check that the disk has room"

struct options {
	uint64_t max_bytes;
	uint64_t max_entries;
	const char *arch;
	bool plain_http;
};
