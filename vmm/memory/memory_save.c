#include "vmm/memory/memory_save.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "vmm/memory/pagemap.h"

/* One flag for each page of RAM. */
struct marks {
	bool *flags;
	uint64_t count;
	uint64_t page_size;
};

static void free_marks(struct marks *marks)
{
	free(marks->flags);
}

#define automarks __attribute__((cleanup(free_marks)))

static struct marks mark_private_pages(const struct memory *memory, int pagemap_fd)
{
	struct marks marks = { .count = memory->size / getpagesize(), .page_size = getpagesize() };

	marks.flags = xcalloc(marks.count, sizeof(bool));
	pagemap_mark(pagemap_fd, PAGEMAP_PRIVATE, memory->host, marks.count, marks.flags);
	return marks;
}

/* The first page from there on that has this flag, or the count. */
static uint64_t find(const struct marks *marks, uint64_t from, bool flag)
{
	const bool *found =
		from < marks->count ? memchr(marks->flags + from, flag, marks->count - from) : NULL;

	return found ? (uint64_t)(found - marks->flags) : marks->count;
}

/* Holes read as zeroes, and looking at them would only fill the page cache. */
static void mark_file_data(struct marks *marks, int fd)
{
	uint64_t size = marks->count * marks->page_size;

	for (uint64_t at = 0; at < size;) {
		off_t data = lseek(fd, at, SEEK_DATA);
		uint64_t start = data < 0 ? at : (uint64_t)data;
		off_t hole = lseek(fd, start, SEEK_HOLE);

		at = hole <= (off_t)start ? size : MIN((uint64_t)hole, size);
		for (uint64_t i = start / marks->page_size; i * marks->page_size < at; i++)
			marks->flags[i] = true;
	}
}

/* Finds the next run of marks at or after the end of *extent. */
static bool next_run(const struct marks *marks, uint64_t size, struct memory_extent *extent)
{
	uint64_t after =
		ALIGN_UP(extent->offset + extent->len, marks->page_size) / marks->page_size;
	uint64_t start = find(marks, after, true), end = find(marks, start, false);

	if (start == end)
		return false;
	extent->offset = start * marks->page_size;
	extent->len = MIN(end * marks->page_size, size) - extent->offset;
	return true;
}

static bool is_zero(const uint8_t *bytes, size_t len)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, len - 1) == 0;
}

/* Pages of zeroes stay holes. */
static int write_extent(const struct memory *memory, int fd, const struct memory_extent *extent)
{
	uint64_t page = getpagesize(), end = extent->offset + extent->len;

	for (uint64_t start = extent->offset, at = start; start < end; start = at += page) {
		while (at < end && !is_zero(memory->host + at, page))
			at += page;
		if (pwrite_full(fd, memory->host + start, at - start, start) < 0)
			return -1;
	}
	return 0;
}

static int write_marked(const struct memory *memory, const struct marks *marks,
			enum memory_file_kind kind, int fd, struct memory_file *file,
			struct error *err)
{
	random_bytes(file->id, sizeof(file->id));
	/* The end first, because XFS allocates blocks for each write that leaves a hole there. */
	if (memory_seal_file(memory, fd, file->id, kind) < 0)
		return error_set(err, errno, "write the memory file");
	for (struct memory_extent run = { 0 }; next_run(marks, memory->size, &run);)
		/* In a diff a hole is a page that has not changed, so zeroes are written too. */
		if ((kind == MEMORY_DIFF
			     ? pwrite_full(fd, memory->host + run.offset, run.len, run.offset)
			     : write_extent(memory, fd, &run)) < 0)
			return error_set(err, errno, "write the memory file");
	return 0;
}

static void cover_all(const struct memory *memory, struct memory_file *file)
{
	file->extents = xcalloc(1, sizeof(*file->extents));
	file->extents->len = memory->size;
	file->extent_count = 1;
}

int memory_save_base(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		     struct error *err)
{
	automarks struct marks marks = mark_private_pages(memory, pagemap_fd);

	for (unsigned i = 0; i < memory->fd_count; i++)
		mark_file_data(&marks, memory->fds[i]);
	cover_all(memory, file);
	return write_marked(memory, &marks, MEMORY_BASE, fd, file, err);
}

/* Never 0. A guest that arranges a collision spoils only its own snapshot. */
static uint64_t digest(const struct memory *memory, const struct marks *marks, uint64_t page)
{
	const uint64_t *words = (const uint64_t *)(memory->host + page * marks->page_size);
	uint64_t sum = 0;

	for (size_t i = 0; i < marks->page_size / sizeof(*words); i++) {
		sum = (sum + words[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
		sum = (sum ^ sum >> 32) * UINT64_C(0xd6e8feb86659fd93);
		sum ^= sum >> 32;
	}
	return sum ?: 1;
}

void memory_note_saved(struct memory *memory, int pagemap_fd)
{
	automarks struct marks marks = mark_private_pages(memory, pagemap_fd);

	free(memory->digests);
	memory->digests = xcalloc(marks.count, sizeof(*memory->digests));
	for (uint64_t page = 0; page < marks.count; page++)
		if (marks.flags[page])
			memory->digests[page] = digest(memory, &marks, page);
}

static void mark_extents(struct marks *marks, const struct memory_file *file)
{
	for (uint32_t i = 0; i < file->extent_count; i++)
		memset(marks->flags + file->extents[i].offset / marks->page_size, true,
		       file->extents[i].len / marks->page_size);
}

/* A hole that passed for data would be merged as zeroes, over a page that has not changed. */
static int check_holes(const struct marks *written, int fd, struct error *err)
{
	automarks struct marks found = *written;

	found.flags = xcalloc(found.count, sizeof(bool));
	mark_file_data(&found, fd);
	if (memcmp(found.flags, written->flags, found.count) == 0)
		return 0;
	return error_set(err, 0,
			 "this file system does not keep holes to the page, which a diff needs; "
			 "use another, or take a \"Full\" snapshot");
}

int memory_save_diff(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		     struct error *err)
{
	if (!memory->fd_count && !memory->digests)
		return memory_save_base(memory, pagemap_fd, fd, file, err);

	automarks struct marks marks = mark_private_pages(memory, pagemap_fd);

	for (uint64_t page = 0; memory->digests && page < marks.count; page++)
		if (marks.flags[page] && memory->digests[page] == digest(memory, &marks, page))
			marks.flags[page] = false;
	/* It is merged into the base, which lacks what the layers hold. */
	for (unsigned i = 1; !memory->digests && i < memory->fd_count; i++)
		mark_extents(&marks, &memory->layout.files[i]);
	cover_all(memory, file);
	return write_marked(memory, &marks, MEMORY_DIFF, fd, file, err)
		       ?: check_holes(&marks, fd, err);
}

/* Gaps between runs are ranked by the bits in their length. */
#define GAP_RANKS 64

static unsigned gap_rank(const struct memory_extent *before, const struct memory_extent *after)
{
	return 63 - __builtin_clzll(after->offset - before->offset - before->len);
}

/* How many gaps of each rank to close, the shortest first, so that few enough extents remain. */
static void plan_merges(const struct marks *marks, uint64_t size, uint64_t to_close[GAP_RANKS])
{
	uint64_t runs = 0;

	for (struct memory_extent last = { 0 }, run = { 0 }; next_run(marks, size, &run);
	     last = run)
		if (runs++)
			to_close[gap_rank(&last, &run)]++;

	uint64_t excess = runs - MIN(runs, MEMORY_EXTENTS_MAX);

	for (unsigned rank = 0; rank < GAP_RANKS; rank++) {
		to_close[rank] = MIN(to_close[rank], excess);
		excess -= to_close[rank];
	}
}

static void close_short_gaps(struct marks *marks, uint64_t size)
{
	uint64_t to_close[GAP_RANKS] = { 0 };

	plan_merges(marks, size, to_close);
	for (struct memory_extent last = { 0 }, run = { 0 }; next_run(marks, size, &run);
	     last = run) {
		if (!last.len || !to_close[gap_rank(&last, &run)])
			continue;
		to_close[gap_rank(&last, &run)]--;
		memset(marks->flags + last.offset / marks->page_size, true,
		       (run.offset - last.offset) / marks->page_size);
	}
}

int memory_save_layer(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		      struct error *err)
{
	automarks struct marks marks = mark_private_pages(memory, pagemap_fd);

	close_short_gaps(&marks, memory->size);
	file->extents = xcalloc(MEMORY_EXTENTS_MAX, sizeof(*file->extents));
	file->extent_count = 0;
	for (struct memory_extent run = { 0 }; next_run(&marks, memory->size, &run);)
		file->extents[file->extent_count++] = run;
	return write_marked(memory, &marks, MEMORY_LAYER, fd, file, err);
}
