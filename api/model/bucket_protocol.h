/*
 * What the daemon asks of sbx-bucket. Its input is {"url", "method", "objects": [{"name",
 * "size"}]}, and its result {"sizes"}. Descriptor 3 is a file in memory with a slot for each
 * object's bytes.
 */
#pragma once

#include "lib/base/macros.h"

#define BUCKET_CHUNK_SIZE MIB
/* For a chunk that does not compress, with its seal. */
#define BUCKET_SLOT_SIZE (BUCKET_CHUNK_SIZE + 64 * KIB)
#define BUCKET_OBJECTS_MAX 64
