#include "vmm/memory/memory.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define HUGE_PAGE (2 * MIB)
/* Each adds two mappings. */
#define FRESH_RANGES_MAX 1024
#define MAGIC "SBXMEM\0\1" /* the last byte is the version */

/* In a block of its own, which a diff leaves as a hole, so that merging keeps the base's. */
#define WHOLE_MARK "SBXWHOLE"
#define WHOLE_MARK_SPACE (64 * KIB)

struct trailer {
	char magic[8];
	uint8_t id[MEMORY_ID_SIZE];
	uint8_t follows[2][MEMORY_ID_SIZE]; /* in a diff, what it can be merged into, or zeroes */
	uint8_t padding[4096 - 8 - 3 * MEMORY_ID_SIZE];
};

int memory_reserve(struct memory *memory, uint64_t size, struct error *err)
{
	/* Aligned so that KVM can use huge pages, with a guard on each side. */
	uint64_t span = size + 2 * HUGE_PAGE;
	uint8_t *start =
		mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		return error_set(err, errno, "map %" PRIu64 " MiB of guest memory", size / MIB);
	memory->reservation = start;
	memory->host = start + (HUGE_PAGE - (uintptr_t)start % HUGE_PAGE);
	memory->size = size;
	if (mprotect(memory->host, size, PROT_READ | PROT_WRITE) < 0)
		return error_set(err, errno, "map %" PRIu64 " MiB of guest memory", size / MIB);
	madvise(memory->host, size, MADV_HUGEPAGE);
	return 0;
}

static int read_trailer(int fd, struct trailer *trailer)
{
	return pread_full(fd, trailer, offsetof(struct trailer, padding),
			  file_size(fd) - sizeof(*trailer));
}

static int check_file(const struct memory *memory, int fd, const struct memory_file *file,
		      struct error *err)
{
	uint64_t expected = memory->size + WHOLE_MARK_SPACE + sizeof(struct trailer);
	int64_t size = file_size(fd);
	struct trailer trailer;

	if (size < 0)
		return error_set(err, errno, "it is not a regular file");
	if ((uint64_t)size != expected)
		return error_set(err, 0,
				 "it has %" PRId64 " bytes instead of %" PRIu64
				 ", so it is truncated or from another snapshot",
				 size, expected);
	if (read_trailer(fd, &trailer) < 0)
		return error_set(err, errno, "read it");
	if (memcmp(trailer.magic, MAGIC, sizeof(trailer.magic)) != 0 ||
	    memcmp(trailer.id, file->id, sizeof(trailer.id)) != 0)
		return error_set(err, 0, "it belongs to another snapshot than the state file");
	if (file == memory->layout.files && !memory_file_is_whole(fd))
		return error_set(err, 0, "it is a diff; merge it into the snapshot before it");
	return 0;
}

int memory_map_file(struct memory *memory, int fd, struct error *err)
{
	const struct memory_file *file = &memory->layout.files[memory->fd_count];

	memory->fds[memory->fd_count++] = fd;
	if (check_file(memory, fd, file, err) < 0)
		return -1;
	for (uint32_t i = 0; i < file->extent_count; i++) {
		const struct memory_extent *extent = &file->extents[i];

		if (mmap(memory->host + extent->offset, extent->len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd, extent->offset) == MAP_FAILED)
			return error_set(err, errno, "map it");
	}
	/* The page cache then gets huge pages, and one fault maps all of one that is only read. */
	if (file == memory->layout.files)
		madvise(memory->host, memory->size, MADV_HUGEPAGE);
	return 0;
}

static void mark_blocks(bool *blocks, const struct memory_extent *extents, uint32_t count)
{
	for (uint32_t e = 0; e < count; e++)
		for (uint64_t i = extents[e].offset / HUGE_PAGE;
		     i * HUGE_PAGE < extents[e].offset + extents[e].len; i++)
			blocks[i] = true;
}

/* A filesystem that cannot tell has data everywhere. */
static void mark_blocks_with_data(bool *blocks, uint64_t count, int fd)
{
	for (uint64_t i = 0; i < count; i++) {
		off_t data = blocks[i] ? -1 : lseek(fd, i * HUGE_PAGE, SEEK_DATA);

		i = MAX(i, MAX(data, 0) / HUGE_PAGE);
		if (i < count)
			blocks[i] = true;
	}
}

int memory_map_fresh(struct memory *memory, const struct memory_extent *written,
		     uint32_t written_count, struct error *err)
{
	uint64_t count = memory->size / HUGE_PAGE;
	autofree bool *in_use = xcalloc(count + 1, sizeof(bool));
	const bool *start = in_use;

	in_use[count] = true;
	mark_blocks(in_use, written, written_count);
	for (uint32_t i = 1; i < memory->layout.file_count; i++)
		mark_blocks(in_use, memory->layout.files[i].extents,
			    memory->layout.files[i].extent_count);
	mark_blocks_with_data(in_use, count, memory->fds[0]);
	for (unsigned ranges = 0;
	     ranges < FRESH_RANGES_MAX && (start = memchr(start, false, in_use + count - start));
	     ranges++) {
		const bool *end = rawmemchr(start, true);
		uint8_t *at = memory->host + (start - in_use) * HUGE_PAGE;
		size_t len = (end - start) * HUGE_PAGE;

		if (mmap(at, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
			 0) == MAP_FAILED)
			return error_set(err, errno, "map the guest's unused memory");
		madvise(at, len, MADV_HUGEPAGE);
		start = end;
	}
	return 0;
}

void memory_destroy(struct memory *memory)
{
	if (memory->reservation)
		munmap(memory->reservation, memory->size + 2 * HUGE_PAGE);
	while (memory->fd_count)
		close_fd(&memory->fds[--memory->fd_count]);
	for (uint32_t i = 0; i < memory->layout.file_count; i++)
		free(memory->layout.files[i].extents);
	free(memory->digests);
	free(memory->digest_key);
	memory_drop_draft(memory);
	*memory = (struct memory){ 0 };
}

void memory_drop_draft(struct memory *memory)
{
	free(memory->draft.pages);
	free(memory->draft.digests);
	memory->draft = (struct memory_draft){ 0 };
}

bool memory_file_is_draft(const struct memory *memory, int fd)
{
	struct trailer trailer;

	return memory->draft.pages && read_trailer(fd, &trailer) == 0 &&
	       memcmp(trailer.id, memory->draft.id, sizeof(trailer.id)) == 0;
}

bool memory_extent_is_valid(const struct memory_extent *extent, uint64_t size)
{
	return extent->len && extent->offset <= size && extent->len <= size - extent->offset &&
	       (extent->offset | extent->len) % getpagesize() == 0;
}

void memory_layout_transfer(struct memory_layout *layout, uint64_t size, struct state *state)
{
	state_count(state, &layout->file_count, MEMORY_FILES_MAX, "number of memory files");
	state_check(state, layout->file_count > 0, "number of memory files");
	for (uint32_t i = 0; i < layout->file_count; i++) {
		struct memory_file *file = &layout->files[i];

		state_value(state, file->id);
		state_count(state, &file->extent_count, MEMORY_EXTENTS_MAX, "number of extents");
		if (state->loading)
			file->extents = xcalloc(file->extent_count, sizeof(*file->extents));
		state_bytes(state, file->extents, file->extent_count * sizeof(*file->extents));
		for (uint32_t e = 0; e < file->extent_count; e++)
			state_check(state, memory_extent_is_valid(&file->extents[e], size),
				    "memory extent");
	}
}

int memory_seal_file(const struct memory *memory, int fd, const uint8_t id[MEMORY_ID_SIZE],
		     enum memory_file_kind kind)
{
	uint64_t size = memory->size;
	struct trailer trailer = { 0 };

	memcpy(trailer.magic, MAGIC, sizeof(trailer.magic));
	memcpy(trailer.id, id, sizeof(trailer.id));
	if (kind == MEMORY_DIFF)
		memcpy(trailer.follows[0], memory->saved_id, MEMORY_ID_SIZE);
	if (kind == MEMORY_DIFF && !memory->digests)
		memcpy(trailer.follows[1], memory->layout.files[0].id, MEMORY_ID_SIZE);
	if (pwrite_full(fd, &trailer, sizeof(trailer), size + WHOLE_MARK_SPACE) < 0)
		return -1;
	return kind == MEMORY_BASE ? pwrite_full(fd, WHOLE_MARK, sizeof(WHOLE_MARK), size) : 0;
}

bool memory_file_is_whole(int fd)
{
	int64_t offset = file_size(fd) - (int64_t)(WHOLE_MARK_SPACE + sizeof(struct trailer));
	char mark[sizeof(WHOLE_MARK)];

	return offset >= 0 && pread_full(fd, mark, sizeof(mark), offset) == 0 &&
	       memcmp(mark, WHOLE_MARK, sizeof(mark)) == 0;
}

bool memory_diff_follows(int diff_fd, int older_fd)
{
	struct trailer diff, older;

	return read_trailer(diff_fd, &diff) == 0 && read_trailer(older_fd, &older) == 0 &&
	       memcmp(older.magic, MAGIC, sizeof(older.magic)) == 0 &&
	       (memcmp(older.id, diff.follows[0], MEMORY_ID_SIZE) == 0 ||
		memcmp(older.id, diff.follows[1], MEMORY_ID_SIZE) == 0);
}
