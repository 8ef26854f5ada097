#include "guest-agent/boot/learnt_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "guest-agent/boot/fragments.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/proto/disk_range.h"

#define DEPTH_MAX 64
/* Each leaves about 1 KiB in the kernel's caches. */
#define ENTRIES_MAX 50000
#define EXTENTS_AT_ONCE 32
/* For the buffers of the folders that are open at once. */
#define HEAP_AHEAD MIB
#define CHUNK_SIZE (256 * KIB)

struct walk {
	const struct disk_range *ranges, *end; /* in order, and apart */
	unsigned entries;
	struct fiemap *map;
	char *chunk;
};

static const struct disk_range *first_that_ends_after(const struct walk *walk, uint64_t offset)
{
	const struct disk_range *low = walk->ranges, *high = walk->end;

	while (low < high) {
		const struct disk_range *middle = low + (high - low) / 2;

		if (middle->offset + middle->len <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void read_part(const struct walk *walk, int fd, uint64_t offset, uint64_t len)
{
	for (uint64_t done = 0; done < len; done += CHUNK_SIZE)
		if (pread(fd, walk->chunk, MIN(len - done, CHUNK_SIZE), offset + done) <= 0)
			return;
}

static bool read_from_extent(const struct walk *walk, int fd, const struct fiemap_extent *extent)
{
	uint64_t start = extent->fe_physical, end = start + extent->fe_length;
	bool is_wanted = false;

	for (const struct disk_range *range = first_that_ends_after(walk, start);
	     range < walk->end && range->offset < end; range++) {
		uint64_t from = MAX(start, range->offset),
			 to = MIN(end, range->offset + range->len);

		/* Or the kernel would read ahead, and mark pages to do so again in each copy. */
		if (!is_wanted)
			posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
		read_part(walk, fd, extent->fe_logical + from - start, to - from);
		is_wanted = true;
	}
	return is_wanted;
}

/* Tells whether there were any. For a folder it only tells, since that cannot be read this way. */
static bool read_wanted_parts(const struct walk *walk, int fd)
{
	struct fiemap *map = walk->map;
	bool is_wanted = false;

	for (uint64_t at = 0;;) {
		*map = (struct fiemap){ at, FIEMAP_MAX_OFFSET, .fm_extent_count = EXTENTS_AT_ONCE };
		if (ioctl(fd, FS_IOC_FIEMAP, map) < 0)
			return is_wanted;
		for (unsigned i = 0; i < map->fm_mapped_extents; i++) {
			is_wanted |= read_from_extent(walk, fd, &map->fm_extents[i]);
			at = map->fm_extents[i].fe_logical + map->fm_extents[i].fe_length;
		}
		if (map->fm_mapped_extents < EXTENTS_AT_ONCE)
			return is_wanted;
	}
}

static int open_entry(int folder, const char *name, uint64_t resolve)
{
	struct open_how how = { O_RDONLY | O_NOATIME | O_NONBLOCK | O_CLOEXEC,
				.resolve = resolve | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS };

	return syscall(SYS_openat2, folder, name, &how, sizeof(how));
}

static void visit_folder(struct walk *walk, int fd, unsigned depth);

/* A guest reads a folder on its way to a file, unless the boot has done so. The rest are skipped.
 */
static void visit_entry(struct walk *walk, int folder, const struct dirent *entry, unsigned depth)
{
	const char *name = entry->d_name;

	if (entry->d_type != DT_DIR && entry->d_type != DT_REG) {
		fstatat(folder, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW);
		return;
	}

	int known = entry->d_type == DT_DIR ? open_entry(folder, name, RESOLVE_CACHED) : -1;
	autoclose int fd = known >= 0 ? known : open_entry(folder, name, 0);
	bool is_wanted = known >= 0 || read_wanted_parts(walk, fd);

	if (is_wanted && entry->d_type == DT_DIR && depth < DEPTH_MAX)
		visit_folder(walk, take_fd(&fd), depth + 1);
}

/* Takes fd over. */
static void visit_folder(struct walk *walk, int fd, unsigned depth)
{
	DIR *folder = fdopendir(fd);

	if (!folder) {
		close_fd(&fd);
		return;
	}
	for (struct dirent *entry; walk->entries++ < ENTRIES_MAX && (entry = readdir(folder));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			visit_entry(walk, fd, entry, depth);
	closedir(folder);
}

int learnt_files_preload(struct worker *worker, struct error *err)
{
	autobuffer struct buffer list = { 0 };
	struct wire_field bytes;
	int more;

	while ((more = worker_receive_bytes(worker, &bytes, err)) > 0)
		buffer_append(&list, bytes.data, bytes.len);
	if (more < 0)
		return -1;
	if (list.len % sizeof(struct disk_range))
		return error_set(err, 0, "each range must have 16 bytes: an offset and a length");

	autofree struct fiemap *map =
		xcalloc(1, sizeof(*map) + EXTENTS_AT_ONCE * sizeof(*map->fm_extents));
	autofree char *chunk = xcalloc(1, CHUNK_SIZE);
	const struct disk_range *ranges = (const struct disk_range *)list.data;
	struct walk walk = { ranges, ranges + list.len / sizeof(*ranges), 0, map, chunk };

	/* Memory that it took while reading would be freed amid the files. */
	mallopt(M_TRIM_THRESHOLD, 2 * HEAP_AHEAD);
	mallopt(M_MMAP_MAX, 0);
	free(xcalloc(1, HEAP_AHEAD));
	fragments_borrow();
	visit_folder(&walk, open("/", O_RDONLY | O_NOATIME | O_CLOEXEC), 0);
	return 0;
}
