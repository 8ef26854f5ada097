/* What files take, where reflinks and hard links share it. */

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "api/node/disks/storage.h"
#include "api/node/node.h"

#define EXTENTS_AT_ONCE 512

struct measuring {
	int folder;
	struct space space;
};

/* A filesystem that cannot tell has no reflinks either. */
static uint64_t count_shared(int fd)
{
	autofree struct fiemap *map =
		xcalloc(1, sizeof(*map) + EXTENTS_AT_ONCE * sizeof(struct fiemap_extent));
	uint64_t shared = 0;

	for (uint64_t start = 0;;) {
		*map = (struct fiemap){ start, FIEMAP_MAX_OFFSET,
					.fm_extent_count = EXTENTS_AT_ONCE };
		if (ioctl(fd, FS_IOC_FIEMAP, map) < 0 || !map->fm_mapped_extents)
			return shared;
		for (unsigned i = 0; i < map->fm_mapped_extents; i++) {
			const struct fiemap_extent *extent = &map->fm_extents[i];

			shared += extent->fe_flags & FIEMAP_EXTENT_SHARED ? extent->fe_length : 0;
			start = extent->fe_logical + extent->fe_length;
		}
	}
}

static void add_file(void *context, const char *name)
{
	struct measuring *measuring = context;
	autoclose int fd = openat(measuring->folder, name, O_RDONLY | O_CLOEXEC);
	struct stat st;

	if (fstat(fd, &st) < 0)
		return;

	uint64_t bytes = st.st_blocks * 512, shared = st.st_nlink > 1 ? bytes : count_shared(fd);

	measuring->space.bytes += bytes;
	measuring->space.own_bytes += bytes - MIN(bytes, shared);
}

struct space storage_measure(const char *parent, const char *name)
{
	autofree char *path = xasprintf("%s/%s", parent, name);
	autoclose int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct measuring measuring = { .folder = folder };

	storage_list(path, add_file, &measuring);
	return measuring.space;
}
