#include "api/programs/helper/monitors.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "api/model/paths.h"
#include "api/programs/helper/cgroup.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "lib/proto/walls.h"

#define CONSOLE_LIMIT "1048576"
#define START_TIME_FIELD 22

/* A pid can come round again, but not within one boot with the same start time. */
static char *describe(const struct monitors *monitors, pid_t pid)
{
	autofree char *path = xasprintf("/proc/%d/stat", pid);
	autobuffer struct buffer stat = { 0 };

	read_file_at(AT_FDCWD, path, &stat, 4096);

	const char *field = strrchr(buffer_text(&stat), ')');

	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	return xasprintf("%d %llu %s", pid, field ? strtoull(field, NULL, 10) : 0,
			 monitors->boot_id);
}

static struct monitor_slot *find(struct monitors *monitors, const char *id)
{
	for (unsigned i = 0; i < MONITORS_MAX; i++)
		if (text_equal(monitors->slots[i].id, id))
			return &monitors->slots[i];
	return NULL;
}

static void adopt(struct monitors *monitors, int folder, const char *id)
{
	autofree char *record = read_line_at(folder, id);
	struct monitor_slot *slot = find(monitors, "");
	pid_t pid = atoi(record ?: "");
	/* Opened first, so that the process that is then checked is the one that we hold. */
	autoclose int pidfd = pidfd_open(pid, 0);
	autofree char *actual = describe(monitors, pid);

	if (pidfd < 0 || !slot || !is_machine_id(id) || !text_equal(record ?: "", actual)) {
		cgroup_remove(id);
		unlinkat(folder, id, 0);
		return;
	}
	slot->pidfd = take_fd(&pidfd);
	memcpy(slot->id, id, MACHINE_ID_SIZE);
}

void monitors_init(struct monitors *monitors, unsigned walls)
{
	DIR *folder = opendir(PATH_MONITORS);

	monitors->walls = walls;
	monitors->program = path_beside_program("sbx-vmm");
	monitors->boot_id =
		read_line_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id") ?: xstrdup("");
	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			adopt(monitors, dirfd(folder), entry->d_name);
	if (folder)
		closedir(folder);
}

/* In the child. The monitor raises the rest of its jail itself, and exits if it cannot. */
static void exec_monitor(const struct monitors *monitors, const char *id, int listen_fd, int log_fd)
{
	unsigned required = monitors->walls & ~WALL_CGROUP;

	if (setsid() < 0 || chdir("/") < 0 || dup2(open("/dev/null", O_RDONLY), 0) < 0 ||
	    dup2(log_fd, 1) < 0 || dup2(log_fd, 2) < 0 || dup2(listen_fd, 3) < 0 ||
	    fcntl(3, F_SETFD, 0) < 0 || close_range(4, ~0u, 0) < 0)
		_exit(1);
	execle(monitors->program, monitors->program, "--id", id, "--api-fd", "3", "--enable-pci",
	       "--no-keyboard", "--fixed-drives", "--console-limit", CONSOLE_LIMIT, "--require",
	       walls_format(required), "--waive", walls_format(WALLS_ALL & ~required), NULL,
	       (char *[]){ NULL });
	log_line("run %s: %m", monitors->program);
	_exit(1);
}

/* Born in its cgroup and its PID namespace, so that it is never outside them. */
static pid_t spawn(const struct monitors *monitors, const struct helper_request *request,
		   const char *id, const struct fd_list *fds, int *pidfd)
{
	struct clone_args args = { CLONE_PIDFD, (uintptr_t)pidfd, .exit_signal = SIGCHLD };
	autoclose int cgroup = -1;

	if (monitors->walls & WALL_NAMESPACES)
		args.flags |= CLONE_NEWPID;
	if (monitors->walls & WALL_CGROUP) {
		if ((cgroup = cgroup_create(id, request->cpus, request->memory_mib)) < 0)
			return -1;
		args.flags |= CLONE_INTO_CGROUP;
		args.cgroup = cgroup;
	}

	pid_t pid = syscall(SYS_clone3, &args, sizeof(args));

	if (pid == 0)
		exec_monitor(monitors, id, fds->fds[0], fds->fds[1]);
	return pid;
}

static bool has_valid_size(const struct helper_request *request)
{
	return request->cpus && request->cpus <= MACHINE_CPUS_MAX && request->memory_mib &&
	       request->memory_mib <= MACHINE_MEMORY_MIB_MAX;
}

/* This and what follows give an errno value. */
static int resize(const struct monitors *monitors, const struct helper_request *request,
		  const char *id)
{
	if (!has_valid_size(request))
		return EINVAL;
	if (!(monitors->walls & WALL_CGROUP))
		return 0;

	autoclose int cgroup = cgroup_create(id, request->cpus, request->memory_mib);

	return cgroup < 0 ? errno : 0;
}

static int start(struct monitors *monitors, const struct helper_request *request, const char *id,
		 const struct fd_list *fds)
{
	struct monitor_slot *slot = find(monitors, "");
	autoclose int pidfd = -1;

	if (!has_valid_size(request))
		return EINVAL;
	if (!slot)
		return EAGAIN;

	pid_t pid = spawn(monitors, request, id, fds, &pidfd);
	autofree char *path = xasprintf(PATH_MONITORS "/%s", id);
	autofree char *record = pid < 0 ? NULL : describe(monitors, pid);

	if (!record || replace_file_at(AT_FDCWD, path, record, strlen(record), 0600) < 0) {
		int code = errno;

		if (pid > 0 && kill(pid, SIGKILL) == 0)
			waitpid(pid, NULL, 0);
		cgroup_remove(id);
		return code;
	}
	slot->pidfd = take_fd(&pidfd);
	memcpy(slot->id, id, MACHINE_ID_SIZE);
	return 0;
}

static int reap(struct monitor_slot *slot, int32_t *wait_status)
{
	autofree char *path = xasprintf(PATH_MONITORS "/%s", slot->id);
	siginfo_t info = { 0 };

	if (wait_for_fd(slot->pidfd, POLLIN, 0) < 0)
		return EBUSY;
	if (waitid(P_PIDFD, slot->pidfd, &info, WEXITED) < 0)
		*wait_status = HELPER_STATUS_UNKNOWN;
	else
		*wait_status = info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0)
							  : W_EXITCODE(0, info.si_status);
	cgroup_remove(slot->id);
	unlink(path);
	close_fd(&slot->pidfd);
	slot->id[0] = '\0';
	return 0;
}

static int carry_out(struct monitors *monitors, const struct helper_request *request,
		     const char *id, const struct fd_list *fds, int32_t *wait_status)
{
	uint32_t operation = request->operation;

	if (!is_machine_id(id) || fds->count != (operation == HELPER_START ? 2 : 0))
		return EINVAL;

	struct monitor_slot *slot = find(monitors, id);

	if (operation == HELPER_START)
		return slot ? EEXIST : start(monitors, request, id, fds);
	if (!slot)
		return ESRCH;
	if (operation == HELPER_KILL)
		pidfd_send_signal(slot->pidfd, SIGKILL, NULL, 0);
	else if (operation == HELPER_REAP)
		return reap(slot, wait_status);
	else if (operation == HELPER_RESIZE)
		return resize(monitors, request, id);
	else if (operation != HELPER_FIND)
		return EINVAL;
	return 0;
}

int monitors_serve(struct monitors *monitors, const struct helper_request *request,
		   const struct fd_list *fds, struct helper_reply *reply)
{
	char id[MACHINE_ID_SIZE] = "";

	memcpy(id, request->id, MACHINE_ID_DIGITS);
	reply->error = carry_out(monitors, request, id, fds, &reply->wait_status);

	const struct monitor_slot *slot = reply->error ? NULL : find(monitors, id);

	return slot ? slot->pidfd : -1;
}
