/* Writes one node of the tree to the volume: first its content, if any, then the inode itself. */
#pragma once

#include "api/programs/image/ext4/tree.h"
#include "api/programs/image/ext4/volume.h"
#include "lib/base/buffer.h"

struct inode_writer {
	struct volume *volume;
	const struct node *node;
	bool indexed;	       /* a folder with a hash tree */
	uint64_t end;	       /* of the content so far */
	char *block;	       /* the one that holds its last byte */
	struct buffer extents; /* of struct ext2fs_extent */
};

/* Offsets must ascend. What they skip is a hole. */
int inode_write(struct inode_writer *writer, uint64_t offset, const void *data, size_t len,
		struct error *err);
int inode_finish(struct inode_writer *writer, struct error *err);
void inode_writer_free(struct inode_writer *writer);

#define autowriter __attribute__((cleanup(inode_writer_free)))
