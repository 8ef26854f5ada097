#include "lib/base/clone_file.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define CHUNK_SIZE MIB

int copy_file(int from_fd, int to_fd)
{
	autofree char *chunk = xrealloc(NULL, CHUNK_SIZE);
	int64_t size = file_size(from_fd);

	if (size < 0 || ftruncate(to_fd, size) < 0)
		return -1;
	for (off_t at = 0; at < size;) {
		at = lseek(from_fd, at, SEEK_DATA);
		if (at < 0)
			return errno == ENXIO ? 0 : -1;

		off_t hole = lseek(from_fd, at, SEEK_HOLE);

		/* Whoever else has the file may be changing it, and must not keep us here. */
		for (off_t len, end = hole > at ? MIN(hole, size) : size; at < end; at += len) {
			len = MIN(end - at, (off_t)CHUNK_SIZE);
			if (pread_full(from_fd, chunk, len, at) < 0 ||
			    pwrite_full(to_fd, chunk, len, at) < 0)
				return -1;
		}
	}
	return 0;
}

int clone_file(int from_fd, int to_fd)
{
	return ioctl(to_fd, FICLONE, from_fd) == 0 ? 0 : copy_file(from_fd, to_fd);
}

int clone_range(int from_fd, int to_fd, uint64_t offset, uint64_t len)
{
	return ioctl(to_fd, FICLONERANGE,
		     &(struct file_clone_range){ from_fd, offset, len, offset });
}
