#include "api/helper/monitors.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "api/store/paths.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/home.h"
#include "lib/text.h"
#include "lib/unixsock.h"

#define CONSOLE_LIMIT "1048576"
#define START_TIME_FIELD 22

/* A pid can come round again, but not within one boot with the same start time. */
static char *describe(const struct monitors *monitors, unsigned slot, pid_t pid)
{
	autofree char *path = xasprintf("/proc/%d/stat", pid);
	autobuffer struct buffer stat = { 0 };

	read_file_at(AT_FDCWD, path, &stat, 4096);

	const char *field = strrchr(buffer_text(&stat), ')');

	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	return xasprintf("%u %d %llu %s", slot, pid, field ? strtoull(field, NULL, 10) : 0,
			 monitors->boot_id);
}

static void adopt(struct monitors *monitors, int folder, const char *id)
{
	autofree char *record = read_line_at(folder, id);
	char *rest = "";
	unsigned long slot = record ? strtoul(record, &rest, 10) : MONITORS_MAX;
	pid_t pid = strtol(rest, NULL, 10);
	/* Opened first, so that the process that is then checked is the one that we hold. */
	autoclose int pidfd = pidfd_open(pid, 0);
	autofree char *actual = describe(monitors, slot, pid);

	if (pidfd < 0 || slot >= MONITORS_MAX || !is_machine_id(id) ||
	    !text_equal(record, actual)) {
		unlinkat(folder, id, 0);
		return;
	}
	monitors->slots[slot] = (struct monitor_slot){ .pid = pid, .pidfd = take_fd(&pidfd) };
	memcpy(monitors->slots[slot].id, id, MACHINE_ID_SIZE);
}

void monitors_init(struct monitors *monitors)
{
	DIR *folder = opendir(PATH_MONITORS);

	monitors->program = path_beside_program("sbx-vmm");
	monitors->boot_id =
		read_line_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id") ?: xstrdup("");
	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			adopt(monitors, dirfd(folder), entry->d_name);
	if (folder)
		closedir(folder);
}

static struct monitor_slot *find(struct monitors *monitors, const char *id)
{
	for (unsigned i = 0; i < MONITORS_MAX; i++)
		if (text_equal(monitors->slots[i].id, id))
			return &monitors->slots[i];
	return NULL;
}

/* The monitor gets these descriptors and nothing else of ours, in a session of its own. */
static int spawn(char *const argv[], int listen_fd, int log_fd, pid_t *pid)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&files, log_fd, 1);
	posix_spawn_file_actions_adddup2(&files, log_fd, 2);
	posix_spawn_file_actions_adddup2(&files, listen_fd, 3);
	posix_spawn_file_actions_addclosefrom_np(&files, 4);
	posix_spawn_file_actions_addchdir_np(&files, "/");
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int code = posix_spawn(pid, argv[0], &files, &attributes, argv, (char *[]){ NULL });

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return code;
}

/* This and what follows give an errno value. */
static int start(struct monitors *monitors, char *id, const struct fd_list *fds)
{
	struct monitor_slot *slot = find(monitors, "");
	pid_t pid;

	if (!slot)
		return EAGAIN;

	unsigned index = slot - monitors->slots;
	autofree char *uid = xasprintf("%u", DAEMON_UID + 1 + index);
	char *argv[] = { monitors->program,
			 "--id",
			 id,
			 "--uid",
			 uid,
			 "--api-fd",
			 "3",
			 "--enable-pci",
			 "--console-limit",
			 CONSOLE_LIMIT,
			 NULL };
	int code = spawn(argv, fds->fds[0], fds->fds[1], &pid);

	if (code)
		return code;

	autofree char *path = xasprintf(PATH_MONITORS "/%s", id);
	autofree char *record = describe(monitors, index, pid);
	autoclose int pidfd = pidfd_open(pid, 0);

	if (pidfd < 0 || replace_file_at(AT_FDCWD, path, record, strlen(record), 0600) < 0) {
		code = errno;
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
		return code;
	}
	*slot = (struct monitor_slot){ .pid = pid, .pidfd = take_fd(&pidfd) };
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
	unlink(path);
	close_fd(&slot->pidfd);
	slot->id[0] = '\0';
	return 0;
}

static int carry_out(struct monitors *monitors, uint32_t operation, char *id,
		     const struct fd_list *fds, int32_t *wait_status)
{
	if (!is_machine_id(id) || fds->count != (operation == HELPER_START ? 2 : 0))
		return EINVAL;

	struct monitor_slot *slot = find(monitors, id);

	if (operation == HELPER_START)
		return slot ? EEXIST : start(monitors, id, fds);
	if (!slot)
		return ESRCH;
	if (operation == HELPER_KILL)
		pidfd_send_signal(slot->pidfd, SIGKILL, NULL, 0);
	else if (operation == HELPER_REAP)
		return reap(slot, wait_status);
	else if (operation != HELPER_FIND)
		return EINVAL;
	return 0;
}

bool monitors_serve(struct monitors *monitors, int socket_fd)
{
	struct {
		struct helper_request request;
		char excess; /* shows a message that is too long */
	} message = { 0 };
	struct fd_list fds = { 0 }, results = { 0 };
	struct helper_reply reply = { .error = EINVAL };
	char id[MACHINE_ID_SIZE] = "";
	ssize_t len = unix_receive(socket_fd, &message, sizeof(message), &fds);

	memcpy(id, message.request.id, MACHINE_ID_DIGITS);
	if (len == sizeof(message.request))
		reply.error = carry_out(monitors, message.request.operation, id, &fds,
					&reply.wait_status);
	fd_list_close(&fds);

	const struct monitor_slot *slot = reply.error ? NULL : find(monitors, id);

	if (slot)
		results = (struct fd_list){ 1, { slot->pidfd } };
	return len != 0 && unix_send(socket_fd, &reply, sizeof(reply), &results) >= 0;
}
