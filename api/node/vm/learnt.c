#include "api/node/vm/learnt.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "api/node/disks/storage.h"
#include "api/node/parts.h"
#include "lib/proto/disk_range.h"

#define MAGIC "SBXLRNT\1" /* the last byte is the version */
#define MAGIC_SIZE 8
#define BLOCK (4 * KIB)
#define READ_MAX (16 * MIB)
/* A full list starts over after this long, so that what nobody reads any more does not stay. */
#define FULL_KEPT_S 86400

struct blocks {
	uint64_t *bits, size, count;
};

static bool has_block(const struct blocks *blocks, uint64_t i)
{
	return blocks->bits[i / 64] & BIT(i % 64);
}

static void add(struct blocks *blocks, struct disk_range range, uint64_t count_max)
{
	uint64_t end = MIN(range.offset / BLOCK + (range.len / BLOCK), blocks->size);

	for (uint64_t i = range.offset / BLOCK; i < end && blocks->count < count_max; i++) {
		blocks->count += !has_block(blocks, i);
		blocks->bits[i / 64] |= BIT(i % 64);
	}
}

static struct disk_range range_at(const struct buffer *list, size_t at)
{
	struct disk_range range;

	memcpy(&range, list->data + at, sizeof(range));
	return range;
}

static void add_stored(struct blocks *blocks, int folder, uint64_t count_max)
{
	autobuffer struct buffer file = { 0 };
	struct stat st;

	if (fstatat(folder, FILE_LEARNT, &st, 0) < 0 ||
	    read_file_at(folder, FILE_LEARNT, &file, st.st_size) < 0 || file.len < MAGIC_SIZE ||
	    memcmp(file.data, MAGIC, MAGIC_SIZE) != 0)
		return;
	for (size_t at = MAGIC_SIZE; at + sizeof(struct disk_range) <= file.len;
	     at += sizeof(struct disk_range))
		add(blocks, range_at(&file, at), count_max);
	if (count_max - blocks->count < LEARNT_NEWS_MIN / BLOCK &&
	    clock_wall_ns() / NS_PER_S > (uint64_t)st.st_mtime + FULL_KEPT_S) {
		memset(blocks->bits, 0, ALIGN_UP(blocks->size, 64) / 8);
		blocks->count = 0;
	}
}

/* What a sandbox reads from a hole is what it has written itself. */
static void add_reads(struct blocks *blocks, int disk, const struct buffer *reads,
		      uint64_t count_max)
{
	for (size_t at = 0; at < reads->len; at += sizeof(struct disk_range)) {
		struct disk_range read = range_at(reads, at);
		for (off_t data, hole = read.offset;
		     read.len <= READ_MAX && (data = lseek(disk, hole, SEEK_DATA)) >= 0 &&
		     data - read.offset < read.len && (hole = lseek(disk, data, SEEK_HOLE)) > data;)
			add(blocks,
			    (struct disk_range){ data, MIN((uint64_t)hole, read.offset + read.len) -
							       data },
			    count_max);
	}
}

static void list_ranges(const struct blocks *blocks, struct buffer *ranges)
{
	for (uint64_t i = 0; i < blocks->size; i += blocks->bits[i / 64] ? 1 : 64 - i % 64) {
		uint64_t first = i;

		while (i < blocks->size && has_block(blocks, i))
			i++;
		if (i > first)
			buffer_append(ranges,
				      (&(struct disk_range){ first * BLOCK, (i - first) * BLOCK }),
				      sizeof(struct disk_range));
	}
}

bool learnt_extend(int folder, const struct buffer *reads, uint64_t limit, struct buffer *ranges)
{
	autoclose int disk = openat(folder, FILE_DISK, O_RDONLY | O_CLOEXEC);
	uint64_t size = MAX(file_size(disk), 0) / BLOCK;
	autofree uint64_t *bits = xcalloc(size / 64 + 1, sizeof(*bits));
	struct blocks blocks = { bits, .size = size };

	add_stored(&blocks, folder, limit / BLOCK);

	uint64_t known = blocks.count;

	add_reads(&blocks, disk, reads, limit / BLOCK);
	if ((blocks.count - known) * BLOCK < LEARNT_NEWS_MIN)
		return false;
	list_ranges(&blocks, ranges);
	return true;
}

int learnt_save(int folder, const struct buffer *ranges, struct error *err)
{
	autoclose int fd = storage_open_file(folder, FILE_LEARNT, O_WRONLY | O_CREAT | O_EXCL, err);

	if (fd >= 0 && (write_full(fd, MAGIC, MAGIC_SIZE) < 0 ||
			write_full(fd, ranges->data, ranges->len) < 0))
		return error_set(err, errno, "save what the template has learnt");
	return fd < 0 ? -1 : 0;
}
