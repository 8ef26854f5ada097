#include "api/programs/image/ext4/folder.h"

#include "api/programs/image/ext4/inode.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

/* The layout is in the kernel's Documentation/filesystems/ext4/directory.rst. */
#define LEAF_BYTES (BLOCK_BYTES - sizeof(struct ext2_dir_entry_tail))
#define RECORD_HEAD_BYTES 8
#define DOT_RECORD_BYTES ((size_t)12)
#define ROOT_INFO_AT (2 * DOT_RECORD_BYTES)
#define ROOT_TABLE_AT (ROOT_INFO_AT + sizeof(struct ext2_dx_root_info))
#define BRANCH_TABLE_AT RECORD_HEAD_BYTES
#define TABLE_ROOM(at) \
	((BLOCK_BYTES - (at) - sizeof(struct ext2_dx_tail)) / sizeof(struct ext2_dx_entry))
#define HASH_CONTINUES 1 /* the block before ends with the same hash */

struct record {
	const char *name;
	const struct node *node;
	ext2_dirhash_t hash;
};

size_t folder_record_size(const char *name)
{
	return RECORD_HEAD_BYTES + ALIGN_UP(strlen(name), 4);
}

uint64_t folder_blocks(uint64_t record_bytes)
{
	uint64_t leaves = 1 + record_bytes / (LEAF_BYTES - RECORD_HEAD_BYTES - NAME_BYTES_MAX);

	return leaves == 1 ? 1 : leaves + 2 + leaves / TABLE_ROOM(BRANCH_TABLE_AT);
}

static uint8_t file_type(mode_t mode)
{
	static const uint8_t types[] = {
		[S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,
		[S_IFCHR >> 12] = EXT2_FT_CHRDEV,   [S_IFBLK >> 12] = EXT2_FT_BLKDEV,
		[S_IFIFO >> 12] = EXT2_FT_FIFO,	    [S_IFSOCK >> 12] = EXT2_FT_SOCK,
		[S_IFLNK >> 12] = EXT2_FT_SYMLINK,
	};

	return types[mode >> 12];
}

/* Puts in as many as fit in room bytes, the last stretched to fill them, and gives the count. */
static size_t put_records(char *block, size_t room, const struct record *records, size_t count)
{
	struct ext2_dir_entry_2 head;
	size_t done = 0;

	for (bool last = false; !last; done++) {
		const struct record *record = &records[done];
		size_t size = folder_record_size(record->name);

		last = done + 1 == count || size + folder_record_size(record[1].name) > room;
		head.inode = record->node->inode;
		head.rec_len = last ? room : size;
		head.name_len = strlen(record->name);
		head.file_type = file_type(record->node->mode);
		memcpy(mempcpy(block, &head, RECORD_HEAD_BYTES), record->name, head.name_len);
		block += size;
		room -= size;
	}
	return done;
}

static char *add_block(struct buffer *blocks)
{
	char *block = memset(buffer_reserve(blocks, BLOCK_BYTES), 0, BLOCK_BYTES);

	buffer_commit(blocks, BLOCK_BYTES);
	return block;
}

static size_t add_leaf(ext2_filsys fs, struct buffer *blocks, const struct record *records,
		       size_t count)
{
	char *block = add_block(blocks);

	ext2fs_initialize_dirent_tail(fs, (struct ext2_dir_entry_tail *)(block + LEAF_BYTES));
	return put_records(block, LEAF_BYTES, records, count);
}

/* The first entry's hash is implied, and its place holds the table's size. */
static void put_table(char *block, size_t at, const struct ext2_dx_entry *entries, size_t count)
{
	struct ext2_dx_countlimit size = { .limit = TABLE_ROOM(at), .count = count };

	memcpy(block + at, entries, count * sizeof(*entries));
	memcpy(block + at, &size, sizeof(size));
}

/* Puts a level of branches over the entries, and leaves those of the branches in their place. */
static size_t add_branches(struct buffer *blocks, struct ext2_dx_entry *entries, size_t count)
{
	size_t branches = 0;

	for (size_t i = 0; i < count; i += TABLE_ROOM(BRANCH_TABLE_AT)) {
		struct ext2_dx_entry branch = { entries[i].hash, blocks->len / BLOCK_BYTES };
		char *block = add_block(blocks);

		((struct ext2_dir_entry *)block)->rec_len = BLOCK_BYTES;
		put_table(block, BRANCH_TABLE_AT, entries + i,
			  MIN(count - i, TABLE_ROOM(BRANCH_TABLE_AT)));
		entries[branches++] = branch;
	}
	return branches;
}

static int compare_hashes(const void *a, const void *b)
{
	ext2_dirhash_t first = ((const struct record *)a)->hash;
	ext2_dirhash_t second = ((const struct record *)b)->hash;

	return (first > second) - (first < second);
}

/* records starts with "." and "..". */
static int lay_out_indexed(ext2_filsys fs, struct buffer *blocks, struct record *records,
			   size_t count, struct error *err)
{
	struct ext2_dx_root_info info = { .hash_version = EXT2_HASH_HALF_MD4,
					  .info_length = sizeof(info) };
	autofree struct ext2_dx_entry *entries = xcalloc(count, sizeof(*entries));
	size_t entry_count = 0;

	put_records(add_block(blocks), BLOCK_BYTES, records, 2);
	for (size_t i = 2; i < count; i++)
		ext2fs_dirhash(EXT2_HASH_HALF_MD4_UNSIGNED, records[i].name,
			       strlen(records[i].name), fs->super->s_hash_seed, &records[i].hash,
			       NULL);
	qsort(records + 2, count - 2, sizeof(*records), compare_hashes);
	for (size_t i = 2; i < count; i += add_leaf(fs, blocks, records + i, count - i))
		entries[entry_count++] = (struct ext2_dx_entry){
			records[i].hash |
				(records[i].hash == records[i - 1].hash ? HASH_CONTINUES : 0),
			blocks->len / BLOCK_BYTES,
		};
	if (entry_count > TABLE_ROOM(ROOT_TABLE_AT)) {
		entry_count = add_branches(blocks, entries, entry_count);
		info.indirect_levels = 1;
	}
	if (entry_count > TABLE_ROOM(ROOT_TABLE_AT))
		return error_set(err, 0, "a folder has too many names for ext4; " REMEDY_REBUILD);
	memcpy(blocks->data + ROOT_INFO_AT, &info, sizeof(info));
	put_table(blocks->data, ROOT_TABLE_AT, entries, entry_count);
	return 0;
}

int folder_write(struct volume *volume, const struct node *folder, struct error *err)
{
	size_t count = folder->child_count + 2;
	autofree struct child **children = tree_children(folder);
	autofree struct record *records = xcalloc(count, sizeof(*records));
	autobuffer struct buffer blocks = { 0 };
	autowriter struct inode_writer writer = { .volume = volume, .node = folder };

	records[0] = (struct record){ .name = ".", .node = folder };
	records[1] = (struct record){ .name = "..", .node = folder->parent };
	for (size_t i = 2; i < count; i++)
		records[i] = (struct record){ .name = children[i - 2]->name,
					      .node = children[i - 2]->node };

	writer.indexed = add_leaf(volume->fs, &blocks, records, count) < count;
	if (writer.indexed) {
		buffer_free(&blocks);
		if (lay_out_indexed(volume->fs, &blocks, records, count, err) < 0)
			return -1;
	}
	for (size_t at = 0; at < blocks.len; at += BLOCK_BYTES)
		if (volume_check(
			    ext2fs_dir_block_csum_set(volume->fs, folder->inode,
						      (struct ext2_dir_entry *)(blocks.data + at)),
			    "checksum a folder", err) < 0)
			return -1;
	if (inode_write(&writer, 0, blocks.data, blocks.len, err) < 0)
		return -1;
	return inode_finish(&writer, err);
}
