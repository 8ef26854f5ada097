#include "vmm/memory/memory_save.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "vmm/memory/pagemap.h"

#define DRAFT_PIECE (256 * KIB)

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
	/* A page that the balloon has taken since no longer holds what the draft has. */
	if (memory->draft.pages)
		memcpy(marks.flags, memory->draft.pages, marks.count);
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

/* A word for each of a page's, and two more. */
static void provide_digest_key(struct memory *memory)
{
	size_t size = getpagesize() + 2 * sizeof(uint64_t);

	if (!memory->digest_key)
		random_bytes(memory->digest_key = xcalloc(1, size), size);
}

/*
 * Never 0. It is UMAC's hash NH, shortened by a multiplication. Without the secret key, a user in
 * the guest could write a page that passes for the zeroes that its kernel puts there later.
 */
static uint64_t digest(const struct memory *memory, const void *page, size_t size)
{
	const uint64_t *key = memory->digest_key, *words = page,
		       *end = words + size / sizeof(*words);
	unsigned __int128 sum = 0;

	for (; words < end; words += 4, key += 4)
		sum += (unsigned __int128)(words[0] + key[0]) * (words[1] + key[1]) +
		       (unsigned __int128)(words[2] + key[2]) * (words[3] + key[3]);
	return (uint64_t)(sum * ((unsigned __int128)key[0] << 64 | key[1] | 1) >> 64) ?: 1;
}

/* From what the file has at that offset: a page of the draft, or a hole. */
static bool differs(const struct memory *memory, const uint8_t *page, size_t size, uint64_t offset)
{
	uint64_t drafted = memory->draft.digests ? memory->draft.digests[offset / size] : 0;

	return drafted ? digest(memory, page, size) != drafted : !is_zero(page, size);
}

/* bytes are those of the extent. Pages of zeroes stay holes. */
static int write_extent(const struct memory *memory, const uint8_t *bytes, int fd,
			const struct memory_extent *extent)
{
	uint64_t page = getpagesize();

	for (uint64_t start = 0, at = 0; start < extent->len; start = at += page) {
		while (at < extent->len && differs(memory, bytes + at, page, extent->offset + at))
			at += page;
		if (pwrite_full(fd, bytes + start, at - start, extent->offset + start) < 0)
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
			     : write_extent(memory, memory->host + run.offset, fd, &run)) < 0)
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

static uint64_t digest_at(const struct memory *memory, const struct marks *marks, uint64_t page)
{
	return digest(memory, memory->host + page * marks->page_size, marks->page_size);
}

void memory_note_saved(struct memory *memory, int pagemap_fd)
{
	automarks struct marks marks = mark_private_pages(memory, pagemap_fd);

	provide_digest_key(memory);
	free(memory->digests);
	memory->digests = xcalloc(marks.count, sizeof(*memory->digests));
	for (uint64_t page = 0; page < marks.count; page++)
		if (marks.flags[page])
			memory->digests[page] = digest_at(memory, &marks, page);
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
		if (marks.flags[page] && memory->digests[page] == digest_at(memory, &marks, page))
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

/* From a copy, since the guest could change a page between its digest and its write. */
static int draft_run(const struct memory *memory, int fd, const struct memory_extent *run,
		     uint8_t *copy, uint64_t *digests)
{
	uint64_t page = getpagesize(), end = run->offset + run->len;

	for (uint64_t offset = run->offset; offset < end; offset += DRAFT_PIECE) {
		struct memory_extent piece = { offset, MIN(end - offset, DRAFT_PIECE) };

		memcpy(copy, memory->host + offset, piece.len);
		for (uint64_t at = 0; at < piece.len; at += page)
			if (!is_zero(copy + at, page))
				digests[(offset + at) / page] = digest(memory, copy + at, page);
		if (write_extent(memory, copy, fd, &piece) < 0)
			return -1;
	}
	return 0;
}

int memory_save_draft(struct memory *memory, int pagemap_fd, int fd, struct error *err)
{
	provide_digest_key(memory);
	memory_drop_draft(memory);

	struct marks marks = mark_private_pages(memory, pagemap_fd);
	struct memory_draft draft = { .pages = marks.flags,
				      .digests = xcalloc(marks.count, sizeof(uint64_t)) };
	autofree uint8_t *copy = xrealloc(NULL, DRAFT_PIECE);

	if (memory->fd_count)
		close_short_gaps(&marks, memory->size);
	random_bytes(draft.id, sizeof(draft.id));

	int result = memory_seal_file(memory, fd, draft.id, MEMORY_LAYER);

	for (struct memory_extent run = { 0 }; !result && next_run(&marks, memory->size, &run);)
		result = draft_run(memory, fd, &run, copy, draft.digests);
	memory->draft = draft;
	if (result == 0)
		return 0;
	error_set(err, errno, "write the memory file");
	memory_drop_draft(memory);
	return -1;
}
