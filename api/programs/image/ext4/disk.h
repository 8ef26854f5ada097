/* Turns a finished tree into an ext4 file, reading the layers again for the files' contents. */
#pragma once

#include "api/programs/image/ext4/tree.h"
#include "api/programs/image/formats/tar.h"

struct disk_sizes {
	uint64_t content_bytes;
	uint64_t disk_bytes;
};

/* layers are those that were applied to the tree, in order. */
int disk_write(int fd, struct tree *tree, const struct tar_source *layers, struct report *report,
	       struct disk_sizes *sizes, struct error *err);
/* An empty filesystem for a volume. Its size is rounded up to 128 MiB. */
int disk_write_blank(int fd, uint64_t bytes, struct error *err);
