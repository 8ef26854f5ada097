#include "api/programs/helper/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define ROOT "/sys/fs/cgroup"
#define PARENT ROOT "/sandboxer"
#define CONTROLLERS "+cpu +memory +pids"

#define CPU_PERIOD_US 100000
/* Beside the guest's: the monitor's threads, io_uring's workers, and KVM's. */
#define EXTRA_CPUS 1
#define EXTRA_TASKS 32
/* Page tables grow with the guest; the rest is for vsock's buffers and the disk's page cache. */
#define EXTRA_MEMORY(guest) ((guest) / 64 + 128 * MIB)

int cgroup_prepare(struct error *err)
{
	if (write_text_at(AT_FDCWD, ROOT "/cgroup.subtree_control", CONTROLLERS) == 0 &&
	    (mkdir(PARENT, 0755) == 0 || errno == EEXIST) &&
	    write_text_at(AT_FDCWD, PARENT "/cgroup.subtree_control", CONTROLLERS) == 0)
		return 0;
	error_set(err, errno, "set up cgroup v2 with cpu, memory and pids in " ROOT);
	return error_remedy(err, "to run sandboxes with no such caps: sbx up --waive cgroup");
}

int cgroup_create(const char *id, uint32_t cpus, uint32_t memory_mib)
{
	uint64_t memory = memory_mib * MIB;
	autofree char *path = xasprintf(PARENT "/%s", id);
	autofree char *cpu_max =
		xasprintf("%u %u", (cpus + EXTRA_CPUS) * CPU_PERIOD_US, CPU_PERIOD_US);
	autofree char *memory_max = xasprintf("%" PRIu64, memory + EXTRA_MEMORY(memory));
	autofree char *pids_max = xasprintf("%u", cpus + EXTRA_TASKS);

	if (mkdir(path, 0755) < 0 && errno != EEXIST)
		return -1;

	autoclose int fd = open(path, O_PATH | O_CLOEXEC);

	/* Swap has a file only where the kernel accounts for it. */
	if (write_text_at(fd, "cpu.max", cpu_max) < 0 ||
	    write_text_at(fd, "pids.max", pids_max) < 0 ||
	    write_text_at(fd, "memory.max", memory_max) < 0 ||
	    (write_text_at(fd, "memory.swap.max", memory_max) < 0 && errno != ENOENT))
		return -1;
	return take_fd(&fd);
}

void cgroup_remove(const char *id)
{
	autofree char *path = xasprintf(PARENT "/%s", id);
	int saved = errno;

	rmdir(path);
	errno = saved;
}
