#include "vmm/jail/jail.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "lib/proto/io_uring_group.h"
#include "vmm/jail/refusal.h"

/* Plus the pid, which makes it unique on the host. No account is in this range. */
#define UID_BASE 0x71000000u
#define OPEN_FILES_MAX 4096
/* 32 vCPUs, our own two threads, io_uring's workers and KVM's. */
#define TASKS_MAX 64

unsigned jail_default_walls(void)
{
	return WALLS_ALL & ~WALL_CGROUP & ~(geteuid() ? WALL_UID : 0);
}

pid_t jail_fork(const struct jail *jail)
{
	if (jail->waived & WALL_NAMESPACES)
		return fork();

	/* Without root, a user namespace gives the right to make the others. */
	unsigned long flags = SIGCHLD | CLONE_NEWPID | (geteuid() ? CLONE_NEWUSER : 0);
	pid_t pid = syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);

	return pid < 0 ? fork() : pid;
}

bool jail_needs_no_fork(const struct jail *jail)
{
	return jail->waived & WALL_NAMESPACES || getpid() == 1;
}

static int join_cgroup(struct jail *jail, struct error *err)
{
	if (!jail->cgroup)
		return error_set(err, 0, "no --cgroup was given");

	autofree char *path = xasprintf("%s/cgroup.procs", jail->cgroup);

	if (write_text_at(AT_FDCWD, path, "0") < 0)
		return error_set(err, errno, "join %s", jail->cgroup);
	return 0;
}

/* The new root is empty and read-only. Any folder serves to mount it on. */
static int enter_namespaces(struct jail *jail, struct error *err)
{
	const unsigned long flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;

	if (getpid() != 1)
		return error_set(err, EPERM, "make a PID namespace");
	if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
		return error_set(err, errno, "make namespaces");
	if (mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("none", "/dev", "tmpfs", flags, "mode=100") < 0 || chdir("/dev") < 0 ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
		return error_set(err, errno, "change to an empty root");
	return 0;
}

static int lower_limit(int resource, uint64_t value, struct error *err)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
	return setrlimit(resource, &limit) < 0 ? error_set(err, errno, "set a resource limit") : 0;
}

static int set_limits(struct jail *jail, struct error *err)
{
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return error_set(err, errno, "forbid core dumps and debuggers");
	if (lower_limit(RLIMIT_CORE, 0, err) < 0 ||
	    lower_limit(RLIMIT_NOFILE, OPEN_FILES_MAX, err) < 0)
		return -1;
	/* Tasks are counted by user, so this suits only a uid that no other process can have. */
	return jail->in_force & WALL_UID && jail->has_own_uid
		       ? lower_limit(RLIMIT_NPROC, TASKS_MAX, err)
		       : 0;
}

static int change_user(struct jail *jail, struct error *err)
{
	uid_t id = jail->uid;

	if (!id)
		return error_set(err, 0, "there is no /proc to derive one from; give --uid");
	if (setgroups(jail->group_count, &jail->group) < 0 || setresgid(id, id, id) < 0 ||
	    setresuid(id, id, id) < 0)
		return error_set(err, errno, "change to user %u", id);
	return 0;
}

static int drop_capabilities(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* With no new privileges, not even an exec could bring any back. */
	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_set(err, errno, "give up capabilities");
	return 0;
}

/* Everything that this kernel can restrict, and no exception. The headers may know less of it. */
static int apply_landlock(struct jail *jail, struct error *err)
{
	int version = landlock_version();
	unsigned file_rights = version >= 5 ? 16 : version >= 3 ? 15 : version == 2 ? 14 : 13;
	struct {
		uint64_t files, network, scopes;
	} handled = { BIT(file_rights) - 1, version >= 4 ? 3 : 0, version >= 6 ? 3 : 0 };
	autoclose int fd = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (fd < 0 || syscall(SYS_landlock_restrict_self, fd, 0) < 0)
		return error_set(err, errno, "apply Landlock");
	return 0;
}

static int install_filter(enum thread_role role, struct error *err)
{
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &policy_filters[role]) < 0)
		return error_set(err, errno, "install the seccomp filter");
	return 0;
}

static int filter_setup(struct jail *jail, struct error *err)
{
	refusal_report_and_die_from_now_on();
	return install_filter(ROLE_SETUP, err);
}

/* A failure is only noted, so that one refusal can name every wall that is missing. */
static void raise_wall(struct jail *jail, enum wall wall,
		       int (*raise)(struct jail *, struct error *), struct buffer *reasons)
{
	struct error err;

	if (jail->waived & wall)
		return;
	if (raise(jail, &err) == 0) {
		jail->in_force |= wall;
	} else if (jail->required & wall) {
		autofree char *name = walls_format(wall);

		buffer_printf(reasons, "%sthe jail's protection \"%s\": %s",
			      reasons->len ? "; " : "", name, err.text);
	}
}

static int refuse(const struct jail *jail, const struct buffer *reasons, struct error *err)
{
	autofree char *missing = walls_format(jail->required & ~jail->in_force);

	error_set(err, 0, "%s", buffer_text(reasons));
	return error_remedy(err, "to accept a weaker jail, pass --waive %s", missing);
}

/* Left alone, both would open files later: jansson for its seed, and malloc to count CPUs. */
static void prepare_libraries(void)
{
	uint32_t seed;

	random_bytes(&seed, sizeof(seed));
	json_object_seed(seed | 1);
	mallopt(M_ARENA_MAX, 1);
}

/* The host's /proc still knows us by our pid outside the namespace. */
static uid_t derive_uid(void)
{
	char pid[16] = "";

	return readlink("/proc/self", pid, sizeof(pid) - 1) > 0 ? UID_BASE + atoi(pid) : 0;
}

int jail_enter(struct jail *jail, bool dies_with_parent, struct error *err)
{
	autobuffer struct buffer reasons = { 0 };

	jail->has_own_uid = !jail->uid;
	jail->uid = jail->uid ?: derive_uid();
	jail->group_count = io_uring_group(&jail->group);
	prepare_libraries();
	raise_wall(jail, WALL_CGROUP, join_cgroup, &reasons);
	raise_wall(jail, WALL_NAMESPACES, enter_namespaces, &reasons);
	raise_wall(jail, WALL_UID, change_user, &reasons);
	raise_wall(jail, WALL_LIMITS, set_limits, &reasons);
	if (drop_capabilities(err) < 0)
		return -1;
	raise_wall(jail, WALL_LANDLOCK, apply_landlock, &reasons);
	/* Only now, because a change of user clears it. */
	if (dies_with_parent)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	raise_wall(jail, WALL_SECCOMP, filter_setup, &reasons);
	return reasons.len ? refuse(jail, &reasons, err) : 0;
}

int jail_limit_file_size(const struct jail *jail, uint64_t bytes, struct error *err)
{
	struct rlimit limit;

	if (!(jail->in_force & WALL_LIMITS))
		return 0;
	if (!jail->front_raises_file_limit)
		return lower_limit(RLIMIT_FSIZE, bytes, err);
	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = MIN(limit.rlim_max, bytes);
	return setrlimit(RLIMIT_FSIZE, &limit) < 0 ? error_set(err, errno, "limit files") : 0;
}

int jail_allow_file_size(pid_t pid, uint64_t bytes, struct error *err)
{
	autofree char *path = xasprintf("/proc/%d/limits", pid);
	autobuffer struct buffer text = { 0 };
	struct rlimit limit;

	/* Asking by prlimit takes a capability, which a disk that fits is not to need. */
	if (read_file_at(AT_FDCWD, path, &text, 64 * KIB) == 0) {
		const char *line = strstr(buffer_text(&text), "Max file size") ?: "";

		if (bytes <= strtoull(line + strcspn(line, "0123456789u"), NULL, 10))
			return 0;
	}
	if (prlimit(pid, RLIMIT_FSIZE, NULL, &limit) == 0 &&
	    (bytes <= limit.rlim_cur ||
	     prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){ bytes, limit.rlim_max }, NULL) == 0))
		return 0;
	error_set(err, errno, "raise the jail's limit on files to the disk's size");
	return error_remedy(err, "that takes CAP_SYS_RESOURCE, or a placeholder of its size");
}

int jail_confine_thread(const struct jail *jail, enum thread_role role, struct error *err)
{
	return jail->in_force & WALL_SECCOMP ? install_filter(role, err) : 0;
}
