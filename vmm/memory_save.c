#include "vmm/memory_save.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/random.h"
#include "vmm/pagemap.h"

/* One flag for each granule of RAM. */
struct marks {
	bool *flags;
	uint64_t count;
	uint64_t granule;
};

static void free_marks(struct marks *marks)
{
	free(marks->flags);
}

#define automarks __attribute__((cleanup(free_marks)))

static struct marks mark_private_pages(const struct memory *memory, int pagemap_fd)
{
	struct marks marks = { .count = memory->size / getpagesize(), .granule = getpagesize() };

	marks.flags = xcalloc(marks.count, sizeof(bool));
	pagemap_mark_private(pagemap_fd, memory->host, marks.count, marks.flags);
	return marks;
}

/* The first granule from there on that has this flag, or the count. */
static uint64_t find(const struct marks *marks, uint64_t from, bool flag)
{
	const bool *found =
		from < marks->count ? memchr(marks->flags + from, flag, marks->count - from) : NULL;

	return found ? (uint64_t)(found - marks->flags) : marks->count;
}

/* Holes read as zeroes, and looking at them would only fill the page cache. */
static void mark_file_data(struct marks *marks, int fd)
{
	uint64_t size = marks->count * marks->granule;

	for (uint64_t at = 0; at < size;) {
		off_t data = lseek(fd, at, SEEK_DATA);
		uint64_t start = data < 0 ? at : (uint64_t)data;
		off_t hole = lseek(fd, start, SEEK_HOLE);

		at = hole <= (off_t)start ? size : MIN((uint64_t)hole, size);
		for (uint64_t i = start / marks->granule; i * marks->granule < at; i++)
			marks->flags[i] = true;
	}
}

/* Finds the next run of marks at or after the end of *extent. */
static bool next_run(const struct marks *marks, uint64_t size, struct memory_extent *extent)
{
	uint64_t after = ALIGN_UP(extent->offset + extent->len, marks->granule) / marks->granule;
	uint64_t start = find(marks, after, true), end = find(marks, start, false);

	if (start == end)
		return false;
	extent->offset = start * marks->granule;
	extent->len = MIN(end * marks->granule, size) - extent->offset;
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

static int write_marked(const struct memory *memory, const struct marks *marks, int fd,
			struct memory_file *file, struct error *err)
{
	random_bytes(file->id, sizeof(file->id));
	for (struct memory_extent run = { 0 }; next_run(marks, memory->size, &run);)
		if (write_extent(memory, fd, &run) < 0)
			return error_set(err, errno, "write the memory file");
	if (memory_seal_file(fd, memory->size, file->id) < 0)
		return error_set(err, errno, "write the memory file");
	return 0;
}

int memory_save_base(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		     struct error *err)
{
	automarks struct marks marks = mark_private_pages(memory, pagemap_fd);

	for (unsigned i = 0; i < memory->fd_count; i++)
		mark_file_data(&marks, memory->fds[i]);
	file->extents = xcalloc(1, sizeof(*file->extents));
	file->extents->len = memory->size;
	file->extent_count = 1;
	return write_marked(memory, &marks, fd, file, err);
}

static bool list_runs(const struct marks *marks, uint64_t size, struct memory_file *file)
{
	file->extent_count = 0;
	for (struct memory_extent run = { 0 }; next_run(marks, size, &run);) {
		if (file->extent_count == MEMORY_EXTENTS_MAX)
			return false;
		file->extents[file->extent_count++] = run;
	}
	return true;
}

static void double_granule(struct marks *marks)
{
	for (uint64_t i = find(marks, 0, true); i < marks->count; i = find(marks, i + 1, true)) {
		marks->flags[i] = false;
		marks->flags[i / 2] = true;
	}
	marks->count = (marks->count + 1) / 2;
	marks->granule *= 2;
}

int memory_save_layer(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		      struct error *err)
{
	automarks struct marks marks = mark_private_pages(memory, pagemap_fd);

	file->extents = xcalloc(MEMORY_EXTENTS_MAX, sizeof(*file->extents));
	while (!list_runs(&marks, memory->size, file))
		double_granule(&marks);
	return write_marked(memory, &marks, fd, file, err);
}
