#include "guest-agent/commands/workload.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "guest-agent/commands/spawn.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define CGROUPS "/sys/fs/cgroup"
#define OWN_CGROUP CGROUPS "/commands"
#define INIT "/sbin/init"
#define NAMESPACES (CLONE_NEWPID | CLONE_NEWCGROUP)

int workload_open(struct workload *workload, uint64_t free_memory, struct error *err)
{
	mkdir(OWN_CGROUP, 0755);
	*workload = (struct workload){ .cgroup_fd = open(OWN_CGROUP, O_PATH | O_CLOEXEC),
				       .proc_fd = open("/proc", O_PATH | O_CLOEXEC) };
	if (workload->cgroup_fd < 0)
		return error_set(err, errno, "create " OWN_CGROUP);
	room_reserve(&workload->room, workload->cgroup_fd, free_memory);
	return 0;
}

/* Nothing waits for it to be complete: no task gets back to user space after this. */
int workload_freeze(struct workload *workload, bool frozen, struct error *err)
{
	if (frozen != workload->frozen &&
	    write_text_at(workload->cgroup_fd, "cgroup.freeze", frozen ? "1" : "0") < 0)
		return error_set(err, errno, "%s the commands", frozen ? "freeze" : "thaw");
	workload->frozen = frozen;
	return 0;
}

/* One at a time, since a kernel may lack some. */
static void delegate_controllers(void)
{
	static const char *const names[] = { "+cpu", "+cpuset", "+io" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		write_text_at(AT_FDCWD, CGROUPS "/cgroup.subtree_control", names[i]);
}

static int mount_anew(const char *type, const char *target)
{
	umount2(target, MNT_DETACH);
	return mount(type, target, type, MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

/* In the child. It shares our mounts, so commands see the same /proc and cgroups as it does. */
static void exec_init(int report_fd)
{
	char *variables[] = { "container=sandboxer", "PATH=" SPAWN_DEFAULT_PATH, NULL };

	setsid();
	spawn_drop_agent_settings();
	if (mount_anew("proc", "/proc") == 0 && mount_anew("cgroup2", CGROUPS) == 0)
		execle(INIT, INIT, NULL, variables);
	write_full(report_fd, &errno, sizeof(errno));
	_exit(1);
}

int workload_start_init(struct workload *workload, struct error *err)
{
	autoclose int pidfd = -1;
	struct clone_args args = { NAMESPACES | CLONE_INTO_CGROUP | CLONE_PIDFD, (uintptr_t)&pidfd,
				   .exit_signal = SIGCHLD, .cgroup = workload->cgroup_fd };
	int report[2], code = 0;

	if (workload->init)
		return 0;
	if (pipe2(report, O_CLOEXEC) < 0)
		return error_set(err, errno, "create a pipe");
	delegate_controllers();

	pid_t pid = syscall(SYS_clone3, &args, sizeof(args));

	if (pid == 0)
		exec_init(report[1]);
	close(report[1]);
	if (pid < 0 || (read(report[0], &code, sizeof(code)) == 0 && setns(pidfd, NAMESPACES) < 0))
		code = errno;
	close(report[0]);
	if (code) {
		error_set(err, code, "run the image's " INIT);
		return error_remedy(err, "use an image that has one, or leave out \"init\"");
	}
	workload->init = pid;
	return 0;
}

pid_t workload_pid(const struct workload *workload, pid_t pid)
{
	if (!workload->init)
		return pid;

	autofree char *path = xasprintf("%d/status", pid);
	autobuffer struct buffer status = { 0 };

	read_file_at(workload->proc_fd, path, &status, 64 * KIB);

	const char *line = strstr(buffer_text(&status), "\nNSpid:\t");
	const char *inner = line ? strchr(line + strlen("\nNSpid:\t"), '\t') : NULL;

	return inner ? atoi(inner) : pid;
}
