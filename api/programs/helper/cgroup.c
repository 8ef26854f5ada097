#include "api/programs/helper/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "api/programs/helper/delegation.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"

#define ROOT "/sys/fs/cgroup"
#define OWN_PARENT ROOT "/sandboxer"
#define CONTROLLERS "+cpu +memory +pids"

#define CPU_PERIOD_US 100000
/* Beside the guest's: the monitor's threads, io_uring's workers, and KVM's. */
#define EXTRA_CPUS 1
#define EXTRA_TASKS 32
/* Page tables grow with the guest; the rest is for vsock's buffers and the disk's page cache. */
#define EXTRA_MEMORY(guest) ((guest) / 64 + 128 * MIB)

static char *state_folder;
static char *lent_parent; /* by systemd; or NULL */

static int prepare_parent(struct error *err)
{
	free(lent_parent);
	lent_parent = NULL;
	if (access("/run/systemd/system", F_OK) == 0 &&
	    !(lent_parent = delegation_obtain(state_folder, err)))
		log_line("monitors' cgroups go into " OWN_PARENT ", unknown to systemd: %s",
			 err->text);
	if (!lent_parent &&
	    (write_text_at(AT_FDCWD, ROOT "/cgroup.subtree_control", CONTROLLERS) < 0 ||
	     (mkdir(OWN_PARENT, 0755) < 0 && errno != EEXIST)))
		return -1;

	autoclose int parent = open(lent_parent ?: OWN_PARENT, O_PATH | O_CLOEXEC);

	return write_text_at(parent, "cgroup.subtree_control", CONTROLLERS);
}

void cgroup_finish(void)
{
	if (lent_parent)
		delegation_return(lent_parent);
}

int cgroup_prepare(const char *home, struct error *err)
{
	state_folder = realpath(home, NULL) ?: xstrdup(home);
	if (prepare_parent(err) == 0)
		return 0;
	error_set(err, errno, "set up cgroup v2 with cpu, memory and pids in " ROOT);
	return error_remedy(err, "to run sandboxes with no such caps: sbx up --waive cgroup");
}

int cgroup_create(const char *id, uint32_t cpus, uint32_t memory_mib)
{
	uint64_t memory = memory_mib * MIB;
	struct error ignored;

	/* systemd removes one that somebody has emptied. */
	if (access(lent_parent ?: OWN_PARENT, F_OK) < 0 && prepare_parent(&ignored) < 0)
		return -1;

	autofree char *path = xasprintf("%s/%s", lent_parent ?: OWN_PARENT, id);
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

/* An earlier daemon may have had the other parent. */
void cgroup_remove(const char *id)
{
	autofree char *lent = lent_parent ? xasprintf("%s/%s", lent_parent, id) : NULL;
	autofree char *own = xasprintf(OWN_PARENT "/%s", id);
	int saved = errno;

	if (!lent || rmdir(lent) < 0)
		rmdir(own);
	errno = saved;
}
