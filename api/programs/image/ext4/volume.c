#include "api/programs/image/ext4/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/programs/image/base/options.h"
#include "lib/base/alloc.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"

#define GROUP_BLOCKS (8 * BLOCK_BYTES)
/* Groups that the guest adds get as many inodes as ours: at least one for each 16 KiB. */
#define GROUP_INODES_MIN 8192
#define GROUP_INODES_MAX (8 * BLOCK_BYTES)
#define LOG_GROUPS_PER_FLEX 4
/* Descriptors for 2 TiB more. Beyond that the kernel goes over to meta_bg by itself. */
#define RESERVED_DESCRIPTOR_BLOCKS 256
#define JOURNAL_BLOCKS (32 * MIB / BLOCK_BYTES)
#define SPARE_BLOCKS (32 * MIB / BLOCK_BYTES)
#define SPARE_INODES 1024
#define BATCH_BLOCKS 256

int volume_check(errcode_t code, const char *operation, struct error *err)
{
	if (!code)
		return 0;
	initialize_ext2_error_table();
	error_set(err, 0, "%s: %s; " REMEDY_SPACE, operation, error_message(code));
	/* libext2fs calls some failed writes short, and leaves their cause in errno. */
	if (code == ENOSPC || (code == EXT2_ET_SHORT_WRITE && errno == ENOSPC))
		err->code = ENOSPC;
	return -1;
}

static uint64_t divide_up(uint64_t value, uint64_t by)
{
	return (value + by - 1) / by;
}

/* The tenth on top also covers extent trees and the superblock's copies. */
static void choose_size(struct ext2_super_block *super, uint64_t blocks, uint64_t inodes)
{
	blocks += blocks / 10 + JOURNAL_BLOCKS + SPARE_BLOCKS;
	inodes += inodes / 10 + SPARE_INODES;

	uint64_t groups = MAX(divide_up(blocks, GROUP_BLOCKS), divide_up(inodes, GROUP_INODES_MAX));

	for (;; groups++) {
		uint64_t group_inodes =
			MAX(GROUP_INODES_MIN, ALIGN_UP(divide_up(inodes, groups), 16));

		if (groups * (GROUP_BLOCKS - blocks_for(group_inodes * INODE_BYTES)) >= blocks) {
			ext2fs_blocks_count_set(super, groups * GROUP_BLOCKS);
			super->s_inodes_count = groups * group_inodes;
			return;
		}
	}
}

static void choose_features(struct ext2_super_block *super)
{
	super->s_rev_level = EXT2_DYNAMIC_REV;
	super->s_log_block_size = 2; /* 1 KiB << 2 */
	super->s_inode_size = INODE_BYTES;
	super->s_desc_size = EXT2_MIN_DESC_SIZE_64BIT;
	super->s_log_groups_per_flex = LOG_GROUPS_PER_FLEX;
	super->s_reserved_gdt_blocks = RESERVED_DESCRIPTOR_BLOCKS;
	super->s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_RESIZE_INODE |
				  EXT2_FEATURE_COMPAT_DIR_INDEX;
	super->s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_EXTENTS |
				    EXT4_FEATURE_INCOMPAT_64BIT | EXT4_FEATURE_INCOMPAT_FLEX_BG;
	super->s_feature_ro_compat =
		EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
		EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |
		EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE | EXT4_FEATURE_RO_COMPAT_METADATA_CSUM;
}

static void complete_superblock(ext2_filsys fs)
{
	struct ext2_super_block *super = fs->super;

	random_bytes(super->s_uuid, sizeof(super->s_uuid));
	random_bytes(super->s_hash_seed, sizeof(super->s_hash_seed));
	super->s_def_hash_version = EXT2_HASH_HALF_MD4;
	super->s_flags = EXT2_FLAGS_UNSIGNED_HASH;
	super->s_checksum_type = EXT2_CRC32C_CHKSUM;
	super->s_default_mount_opts = EXT2_DEFM_XATTR_USER | EXT2_DEFM_ACL;
	super->s_max_mnt_count = -1;
	ext2fs_init_csum_seed(fs);
}

static errcode_t write_fixed_parts(ext2_filsys fs)
{
	errcode_t code = ext2fs_allocate_tables(fs);

	/* Holes read as zeroes, so neither we nor the guest need wipe inode tables or journal. */
	for (dgrp_t group = 0; group < fs->group_desc_count; group++)
		ext2fs_bg_flags_set(fs, group, EXT2_BG_INODE_ZEROED);
	for (ext2_ino_t number = 1; !code && number < EXT2_GOOD_OLD_FIRST_INO; number++) {
		struct ext2_inode blank = { 0 };

		if (number == EXT2_ROOT_INO)
			continue;
		ext2fs_inode_alloc_stats2(fs, number, +1, 0);
		code = ext2fs_write_inode(fs, number, &blank);
	}
	if (!code)
		code = ext2fs_create_resize_inode(fs);
	if (!code)
		code = ext2fs_add_journal_inode2(fs, JOURNAL_BLOCKS, 0,
						 EXT2_MKJOURNAL_LAZYINIT |
							 EXT2_MKJOURNAL_NO_MNT_CHECK);
	return code;
}

static int fail_write(struct error *err)
{
	error_set(err, errno, "write the result");
	return error_remedy(err, REMEDY_SPACE);
}

int volume_create(struct volume *volume, int fd, uint64_t blocks, uint64_t inodes,
		  struct error *err)
{
	struct ext2_super_block wanted = { 0 };
	char fd_name[16];

	choose_features(&wanted);
	choose_size(&wanted, blocks, inodes);
	if (volume->bytes) {
		uint64_t groups = divide_up(blocks_for(volume->bytes), GROUP_BLOCKS);

		ext2fs_blocks_count_set(&wanted, groups * GROUP_BLOCKS);
		wanted.s_inodes_count = groups * GROUP_INODES_MIN;
	}
	volume->fd = fd;
	volume->bytes = ext2fs_blocks_count(&wanted) * BLOCK_BYTES;
	volume->batch = xcalloc(BATCH_BLOCKS, BLOCK_BYTES);
	if (ftruncate(fd, volume->bytes) < 0)
		return fail_write(err);

	/* libext2fs closes the descriptor that it is given. */
	snprintf(fd_name, sizeof(fd_name), "%d", dup(fd));
	if (volume_check(ext2fs_initialize(fd_name, EXT2_FLAG_RW | EXT2_FLAG_64BITS, &wanted,
					   unixfd_io_manager, &volume->fs),
			 "lay out the filesystem", err) < 0)
		return -1;
	complete_superblock(volume->fs);
	return volume_check(write_fixed_parts(volume->fs), "create the filesystem", err);
}

static int write_batch(struct volume *volume, struct error *err)
{
	if (pwrite_full(volume->fd, volume->batch, (size_t)volume->batch_count * BLOCK_BYTES,
			volume->batch_start * BLOCK_BYTES) < 0)
		return fail_write(err);
	volume->batch_count = 0;
	return 0;
}

char *volume_take_block(struct volume *volume, blk64_t *number, struct error *err)
{
	blk64_t next = volume->batch_start + volume->batch_count;

	if (ext2fs_new_block2(volume->fs, next, NULL, number)) {
		error_set(err, 0,
			  "the files need more blocks than their headers say; " REMEDY_DAMAGED);
		return NULL;
	}
	if (*number != next || volume->batch_count == BATCH_BLOCKS) {
		if (write_batch(volume, err) < 0)
			return NULL;
		volume->batch_start = *number;
	}
	ext2fs_block_alloc_stats2(volume->fs, *number, +1);
	return memset(volume->batch + (size_t)volume->batch_count++ * BLOCK_BYTES, 0, BLOCK_BYTES);
}

int volume_finish(struct volume *volume, struct error *err)
{
	if (write_batch(volume, err) < 0)
		return -1;
	errcode_t code = ext2fs_set_gdt_csum(volume->fs);

	if (!code)
		code = ext2fs_flush(volume->fs);
	return volume_check(code, "write the filesystem's tables", err);
}

void volume_free(struct volume *volume)
{
	if (volume->fs)
		ext2fs_free(volume->fs);
	free(volume->batch);
	*volume = (struct volume){ 0 };
}
