#include "api/programs/image/ext4/inode.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define TIME_MIN ((int64_t)INT32_MIN)
#define TIME_MAX (TIME_MIN + (INT64_C(1) << 34) - 1)

static struct ext2fs_extent *extents_of(const struct inode_writer *writer, size_t *count)
{
	*count = writer->extents.len / sizeof(struct ext2fs_extent);
	return (struct ext2fs_extent *)writer->extents.data;
}

static int map_block(struct inode_writer *writer, blk64_t logical, struct error *err)
{
	struct ext2fs_extent added = { .e_lblk = logical, .e_len = 1 };
	size_t count;
	struct ext2fs_extent *extents = extents_of(writer, &count);
	struct ext2fs_extent *last = count ? &extents[count - 1] : NULL;

	writer->block = volume_take_block(writer->volume, &added.e_pblk, err);
	if (!writer->block)
		return -1;
	if (last && last->e_len < EXT_INIT_MAX_LEN && last->e_lblk + last->e_len == logical &&
	    last->e_pblk + last->e_len == added.e_pblk)
		last->e_len++;
	else
		buffer_append(&writer->extents, &added, sizeof(added));
	return 0;
}

int inode_write(struct inode_writer *writer, uint64_t offset, const void *data, size_t len,
		struct error *err)
{
	for (const char *bytes = data; len;) {
		size_t within = offset % BLOCK_BYTES, part = MIN(len, BLOCK_BYTES - within);

		if (offset / BLOCK_BYTES >= blocks_for(writer->end) &&
		    map_block(writer, offset / BLOCK_BYTES, err) < 0)
			return -1;
		memcpy(writer->block + within, bytes, part);
		bytes += part;
		len -= part;
		offset += part;
		writer->end = offset;
	}
	return 0;
}

/* An image has one time for each file, so all four get it. */
static void set_times(struct ext2_inode_large *inode, struct timespec time)
{
	int64_t seconds = MAX(TIME_MIN, MIN(time.tv_sec, TIME_MAX));
	uint32_t epoch = (seconds - TIME_MIN) >> 32;
	uint32_t nanoseconds = (uint64_t)time.tv_nsec % NS_PER_S;

	inode->i_atime = inode->i_ctime = inode->i_mtime = inode->i_crtime = seconds;
	inode->i_atime_extra = inode->i_ctime_extra = inode->i_mtime_extra = inode->i_crtime_extra =
		nanoseconds << EXT4_EPOCH_BITS | epoch;
}

static void set_attributes(struct ext2_inode_large *inode, const struct node *node)
{
	inode->i_extra_isize = sizeof(*inode) - EXT2_GOOD_OLD_INODE_SIZE;
	inode->i_mode = node->mode;
	inode->i_uid = node->uid;
	inode->i_gid = node->gid;
	ext2fs_set_i_uid_high(*inode, node->uid >> 16);
	ext2fs_set_i_gid_high(*inode, node->gid >> 16);
	/* 1 in a folder stands for more than can be counted. */
	inode->i_links_count = node->links > EXT2_LINK_MAX ? 1 : node->links;
	set_times(inode, node->mtime);
}

static void set_device(struct ext2_inode *inode, const struct node *node)
{
	if (node->major < 256 && node->minor < 256)
		inode->i_block[0] = node->major << 8 | node->minor;
	else
		inode->i_block[1] =
			(node->minor & 0xff) | node->major << 8 | (node->minor >> 8) << 20;
}

static errcode_t add_extents(struct inode_writer *writer, struct ext2_inode *inode)
{
	ext2_filsys fs = writer->volume->fs;
	ext2_extent_handle_t handle;
	size_t count;
	struct ext2fs_extent *extents = extents_of(writer, &count);
	errcode_t code = ext2fs_extent_open2(fs, writer->node->inode, inode, &handle);

	if (code)
		return code;
	for (size_t i = 0; !code && i < count; i++) {
		code = ext2fs_iblk_add_blocks(fs, inode, extents[i].e_len);
		/* After a split the handle is not always at the end. */
		if (!code && i)
			code = ext2fs_extent_get(handle, EXT2_EXTENT_LAST_LEAF,
						 &(struct ext2fs_extent){ 0 });
		if (!code)
			code = ext2fs_extent_insert(handle, EXT2_EXTENT_INSERT_AFTER, &extents[i]);
		if (!code)
			code = ext2fs_extent_fix_parents(handle);
	}
	ext2fs_extent_free(handle);
	return code;
}

/* libext2fs finds other flaws in an ACL itself, but reports this one as a lack of memory. */
static bool is_empty_acl(const struct xattr *xattr)
{
	return text_after(xattr->name, "system.posix_acl_") && xattr->len <= sizeof(uint32_t);
}

static int add_xattrs(ext2_filsys fs, const struct node *node, struct error *err)
{
	struct ext2_xattr_handle *handle;
	errcode_t code = ext2fs_xattrs_open(fs, node->inode, &handle);

	if (!code) {
		code = ext2fs_xattrs_read(handle);
		for (const struct xattr *x = node->xattrs; !code && x; x = x->next)
			code = is_empty_acl(x)
				       ? EINVAL
				       : ext2fs_xattr_set(handle, x->name, x->value, x->len);
		ext2fs_xattrs_close(&handle);
	}
	if (code == EXT2_ET_EA_NO_SPACE || code == EINVAL)
		return error_set(
			err, 0, "a file's extended attributes (%s, ...) %s; " REMEDY_REBUILD,
			node->xattrs->name,
			code == EINVAL ? "hold a malformed ACL" : "are too large for ext4");
	return volume_check(code, "write extended attributes", err);
}

int inode_finish(struct inode_writer *writer, struct error *err)
{
	const struct node *node = writer->node;
	ext2_filsys fs = writer->volume->fs;
	union {
		struct ext2_inode small;
		struct ext2_inode_large large;
		char bytes[INODE_BYTES];
	} inode = { .bytes = { 0 } };
	uint64_t size = S_ISREG(node->mode)   ? node->size
			: S_ISLNK(node->mode) ? strlen(node->target)
					      : writer->end;
	bool short_link = S_ISLNK(node->mode) && size < sizeof(inode.small.i_block);

	if (S_ISLNK(node->mode) && !short_link &&
	    inode_write(writer, 0, node->target, size, err) < 0)
		return -1;
	set_attributes(&inode.large, node);
	inode.large.i_size = size;
	inode.large.i_size_high = size >> 32;
	inode.large.i_flags = writer->indexed ? EXT2_INDEX_FL : 0;
	ext2fs_inode_alloc_stats2(fs, node->inode, +1, S_ISDIR(node->mode));

	errcode_t code = 0;

	if (short_link)
		memcpy(inode.small.i_block, node->target, size);
	else if (S_ISCHR(node->mode) || S_ISBLK(node->mode))
		set_device(&inode.small, node);
	else if (S_ISREG(node->mode) || S_ISDIR(node->mode) || S_ISLNK(node->mode))
		code = add_extents(writer, &inode.small);
	if (!code)
		code = ext2fs_write_inode_full(fs, node->inode, &inode.small, sizeof(inode));
	if (volume_check(code, "write an inode", err) < 0)
		return -1;
	return node->xattrs ? add_xattrs(fs, node, err) : 0;
}

void inode_writer_free(struct inode_writer *writer)
{
	buffer_free(&writer->extents);
}
