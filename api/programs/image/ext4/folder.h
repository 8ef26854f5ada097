/*
 * Lays out a folder's blocks. libext2fs would search the folder once for each name that it adds,
 * and leave a list that the guest has to search too. Here a large folder gets its hash tree.
 */
#pragma once

#include "api/programs/image/ext4/tree.h"
#include "api/programs/image/ext4/volume.h"

/* The most blocks that a folder takes, given the sum of folder_record_size over its names. */
uint64_t folder_blocks(uint64_t record_bytes);
size_t folder_record_size(const char *name);
/* Its children must have their inode numbers. */
int folder_write(struct volume *volume, const struct node *folder, struct error *err);
