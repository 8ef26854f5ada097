#include "tools/cli/local/kernel_check.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "lib/proto/io_uring_group.h"
#include "lib/proto/walls.h"

#define NOBODY 65534
#define NEWER_KERNEL "use a kernel with what Linux 5.15 has"
#define IO_URING_FOR_MONITORS                                                                  \
	"to allow it for monitors and for no other user: groupadd -rf io-uring && printf "     \
	"'kernel.io_uring_disabled=1\\nkernel.io_uring_group=%%s\\n' $(getent group io-uring " \
	"| cut -d: -f3) | tee /etc/sysctl.d/90-io-uring.conf | sysctl -p -"

static bool setting_is(const char *name, const char *value)
{
	autofree char *path = xasprintf("/proc/sys/%s", name);
	autofree char *current = read_line_at(AT_FDCWD, path);

	return current && text_equal(current, value);
}

/* In a child, since a try may give up rights. Gives its errno value. */
static int try_apart(int (*try)(void))
{
	pid_t pid = fork();
	int status;

	if (pid == 0)
		_exit(try() < 0 ? errno : 0);
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

/* With a monitor's rights, which are not root's. */
static int try_io_uring(void)
{
	struct io_uring_params params = { .flags = IORING_SETUP_R_DISABLED };
	unsigned workers[2] = { 1, 1 };
	gid_t group;
	size_t group_count = io_uring_group(&group);

	if (geteuid() == 0 &&
	    (setgroups(group_count, &group) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
		return -1;

	int ring = syscall(SYS_io_uring_setup, 1, &params);

	return ring < 0 ? -1
			: syscall(SYS_io_uring_register, ring, IORING_REGISTER_IOWQ_MAX_WORKERS,
				  workers, 2);
}

static void check_io_uring(struct report *report)
{
	bool is_for_group = setting_is("kernel/io_uring_disabled", "1");
	int code = try_apart(try_io_uring);
	gid_t group;

	if (!code)
		report_add(report, "io_uring", FINE, "available");
	else if (code == EPERM && is_for_group && geteuid() != 0 && io_uring_group(&group))
		report_add(report, "io_uring", FINE, "available to group %u, which monitors join",
			   group);
	else if (code == EPERM && (is_for_group || setting_is("kernel/io_uring_disabled", "2")))
		report_add(report, "io_uring", PROBLEM,
			   "turned off; as root, " IO_URING_FOR_MONITORS);
	else if (code == EINVAL)
		report_add(report, "io_uring", PROBLEM,
			   "it cannot limit its workers; " NEWER_KERNEL);
	else
		report_add(report, "io_uring", PROBLEM,
			   "%s; in a container, its seccomp profile must allow io_uring_setup, "
			   "io_uring_enter and io_uring_register. Otherwise the kernel needs "
			   "CONFIG_IO_URING",
			   strerror(code));
}

/* Each is given arguments that it must refuse, which shows whether it is there. */
static void check_calls(struct report *report)
{
	static const struct {
		const char *name;
		long number;
	} calls[] = { { "clone3", SYS_clone3 },
		      { "pidfd_open", SYS_pidfd_open },
		      { "close_range", SYS_close_range } };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (syscall(calls[i].number, -1, 0, 0) < 0 && errno != EINVAL) {
			report_add(report, "system calls", PROBLEM,
				   "%s: %m; allow it in the container's seccomp profile, "
				   "or " NEWER_KERNEL,
				   calls[i].name);
			return;
		}
	}
	if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){ SECCOMP_RET_TRAP }) < 0)
		report_add(report, "system calls", PROBLEM,
			   "seccomp: %m; the kernel needs CONFIG_SECCOMP_FILTER");
	else
		report_add(report, "system calls", FINE,
			   "seccomp, clone3, pidfd_open and close_range work");
}

/* A wall can be waived, so it is the daemon's refusal to start that makes a problem of these two.
 */
static void check_landlock(struct report *report)
{
	int version = landlock_version();
	bool is_off = !version && errno == EOPNOTSUPP;
	autofree char *active = read_line_at(AT_FDCWD, "/sys/kernel/security/lsm");

	if (version > 0)
		report_add(report, "landlock", FINE, "version %d", version);
	else if (is_off)
		report_add(
			report, "landlock", NOTE,
			"turned off; boot with lsm=landlock,%s, or give 'sbx up --waive landlock'",
			active ?: "THE_OTHERS");
	else
		report_add(report, "landlock", NOTE,
			   "this kernel has none; " NEWER_KERNEL
			   ", or give 'sbx up --waive landlock'");
}

static void check_cgroups(struct report *report)
{
	static const char *const needed[] = { "cpu", "memory", "pids" };
	autofree char *present = read_line_at(AT_FDCWD, "/sys/fs/cgroup/cgroup.controllers");
	autofree char *padded = xasprintf(" %s ", present ?: "");

	if (!present) {
		report_add(report, "cgroups", NOTE,
			   "/sys/fs/cgroup is not cgroup v2; boot with "
			   "systemd.unified_cgroup_hierarchy=1, "
			   "or give 'sbx up --waive cgroup'");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		autofree char *word = xasprintf(" %s ", needed[i]);

		if (!strstr(padded, word)) {
			report_add(
				report, "cgroups", NOTE,
				"the controller %s is missing; boot with cgroup_enable=%s, or give "
				"'sbx up --waive cgroup'",
				needed[i], needed[i]);
			return;
		}
	}
	report_add(report, "cgroups", FINE, "v2, with cpu, memory and pids");
}

void check_kernel(struct report *report)
{
	check_io_uring(report);
	check_calls(report);
	check_landlock(report);
	check_cgroups(report);
	if (access("/dev/net/tun", F_OK) < 0)
		report_add(report, "tun", PROBLEM,
			   "/dev/net/tun: %m; run 'modprobe tun', or pass that device into the "
			   "container");
}

/* AppArmor lets the namespace be made, and then gives no rights in it. */
static int try_user_namespace(void)
{
	return unshare(CLONE_NEWUSER | CLONE_NEWNS)
		       ?: mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

void check_user_namespaces(struct report *report)
{
	autofree char *script = path_beside_program("../../tools/packaging/allow-userns");
	autofree char *found = realpath(script, NULL);
	autofree char *with_apparmor = xasprintf("sudo %s sbx-vmm sbx", found ?: script);
	const char *remedy = "use root, or a container that allows them";

	if (geteuid() == 0)
		return;

	int code = try_apart(try_user_namespace);

	if (setting_is("user/max_user_namespaces", "0"))
		remedy = "sudo sysctl user.max_user_namespaces=1024";
	else if (setting_is("kernel/unprivileged_userns_clone", "0"))
		remedy = "sudo sysctl kernel.unprivileged_userns_clone=1";
	else if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"))
		remedy = with_apparmor;
	if (code)
		report_add(report, "namespaces", NOTE,
			   "%s. Only sbx-vmm and 'sbx up --emulate' need them, and only without "
			   "root: %s",
			   strerror(code), remedy);
	else
		report_add(report, "namespaces", FINE, "they can be made without root");
}
