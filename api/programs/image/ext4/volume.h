/*
 * A new ext4 filesystem in a sparse file, and the blocks in it. Blocks are handed out in one
 * ascending run and written in batches, so that the host keeps the file in few, large extents.
 */
#pragma once

#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "lib/base/error.h"

#define BLOCK_BYTES 4096
#define INODE_BYTES 256

struct volume {
	ext2_filsys fs;
	int fd;
	uint64_t bytes;
	char *batch;
	blk64_t batch_start;
	unsigned batch_count;
};

static inline uint64_t blocks_for(uint64_t bytes)
{
	return ALIGN_UP(bytes, BLOCK_BYTES) / BLOCK_BYTES;
}

/* With room for that many blocks and inodes, and a little more. If volume->bytes is set, it has
 * that size instead. It has no root folder yet. */
int volume_create(struct volume *volume, int fd, uint64_t blocks, uint64_t inodes,
		  struct error *err);
/* A zeroed block to fill in before the next call, or NULL. */
char *volume_take_block(struct volume *volume, blk64_t *number, struct error *err);
int volume_finish(struct volume *volume, struct error *err);
void volume_free(struct volume *volume);

/* Turns a result from libext2fs into one of ours. */
int volume_check(errcode_t code, const char *operation, struct error *err);

#define autovolume __attribute__((cleanup(volume_free)))
