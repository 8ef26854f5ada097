#include "guest-agent/files/upload_memory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "guest-agent/commands/room.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

/* One of its own, since an init may turn the workload's into one that holds only cgroups. */
#define CGROUP "uploads"
/* For the worker itself, and for a command that removes the file again. */
#define LEFT_FREE (2 * MIB)

void upload_memory_open(struct upload_memory *memory, int cgroup_fd)
{
	mkdirat(cgroup_fd, CGROUP, 0755);
	*memory = (struct upload_memory){ cgroup_fd, openat(cgroup_fd, CGROUP "/cgroup.procs",
							    O_WRONLY | O_CLOEXEC) };
}

static bool is_in_memory(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && (fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC);
}

int upload_memory_admit(struct upload_memory *memory, int fd, size_t len, struct error *err)
{
	if (!is_in_memory(fd))
		return 0;
	if (room_memory_left(memory->cgroup_fd) < len + LEFT_FREE) {
		error_set(err, 0, "that folder is kept in memory, and the sandbox has no more");
		err->code = ENOSPC;
		return error_remedy(err,
				    "write to the disk, or remove files from /dev/shm or /run");
	}
	if (memory->join_fd >= 0 && write_full(memory->join_fd, "0", 1) < 0)
		return error_set(err, errno, "count the file as the sandbox's memory");
	close_fd(&memory->join_fd);
	return 0;
}
