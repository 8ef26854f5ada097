#include "guest-agent/commands/spawn.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "guest-agent/base/home_path.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define CHECK_MS_MAX 5000

enum {
	EXIT_SETUP = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* Everything below runs in the child, which ends in exec or exit, and so frees nothing. */

void spawn_drop_agent_settings(void)
{
	sigset_t none;

	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

char *spawn_setting(const struct wire_frame *request, const struct wire_frame *defaults,
		    enum wire_tag tag)
{
	return wire_get_text(request, tag) ?: wire_get_text(defaults, tag);
}

char *spawn_user(const struct wire_frame *request, const struct wire_frame *defaults)
{
	char *user = spawn_setting(request, defaults, WIRE_TAG_USER);
	struct account account;

	if (user || !wire_get_number(request, WIRE_TAG_AS_E2B) ||
	    account_find("user", &account, &(struct error){ 0 }) < 0)
		return user;
	return xstrdup("user");
}

static int become_user(const struct spawn *spawn, struct account *account, struct error *err)
{
	if (account_find(spawn_user(spawn->exec, spawn->defaults), account, err) < 0) {
		error_prefix(err, "\"user\" does not exist");
		return error_remedy(err, "add it first, or give a number");
	}
	/* Or the command could not open /dev/stdout again. */
	for (int fd = 0; fd < 3 && account->uid; fd++)
		if (spawn->stdio[fd] >= 0 && lseek(fd, 0, SEEK_CUR) < 0 &&
		    fchown(fd, account->uid, -1) < 0)
			log_line("hand over a pipe: %m");
	return account_become(account, err);
}

static void put_variables(const struct wire_frame *frame)
{
	struct wire_field field;

	for (size_t cursor = 0; wire_next(frame, WIRE_TAG_ENV, &cursor, &field);)
		putenv(xstrndup(field.data, field.len));
}

static void set_variables(const struct spawn *spawn, const struct account *account)
{
	char hostname[HOST_NAME_MAX + 1];

	clearenv();
	setenv("PATH", SPAWN_DEFAULT_PATH, 1);
	setenv("HOME", account->home, 1);
	if (account->name)
		setenv("USER", account->name, 1);
	if (gethostname(hostname, sizeof(hostname)) == 0)
		setenv("HOSTNAME", hostname, 1);
	if (spawn->exec->type == WIRE_EXEC_TERMINAL) {
		setenv("TERM", "xterm-256color", 1);
		setenv("LANG", SPAWN_TERMINAL_LANG, 1);
	}
	put_variables(spawn->defaults);
	put_variables(spawn->exec);

	const char *path = getenv("PATH");

	if (path && !text_equal(path, SPAWN_DEFAULT_PATH))
		setenv(SPAWN_PATH_VARIABLE, path, 1);
}

/* A relative one starts from the sandbox's own, which a missing home leaves at the root. */
static int enter_directory(const struct spawn *spawn, const struct account *account,
			   struct error *err)
{
	char *given = wire_get_text(spawn->exec, WIRE_TAG_CWD);

	home_path_enter_default(account, spawn->defaults);
	if (!given)
		return 0;

	char *directory = home_path_expand(given, getenv("HOME") ?: account->home, err);

	if (!directory)
		return error_prefix(err, "\"cwd\" cannot be %.500s", given);
	if (chdir(directory) == 0)
		return 0;
	error_set(err, errno, "\"cwd\" cannot be %.500s", directory);
	return err->code == ENOENT ? error_remedy(err, "make the directory first") : -1;
}

static int settle_in(const struct spawn *spawn, struct error *err)
{
	struct account account;

	if (become_user(spawn, &account, err) < 0)
		return -1;
	set_variables(spawn, &account);
	return enter_directory(spawn, &account, err);
}

static void execute(const struct wire_frame *exec)
{
	char **argv = xcalloc(exec->len / 6 + 1, sizeof(char *)); /* a field is 6 bytes or more */
	struct wire_field field;
	size_t count = 0;

	for (size_t cursor = 0; wire_next(exec, WIRE_TAG_ARG, &cursor, &field);)
		argv[count++] = xstrndup(field.data, field.len);
	if (!count)
		_exit(EXIT_SETUP);
	/* E2B's clients ask for bash whatever the image. */
	if (wire_get_number(exec, WIRE_TAG_AS_E2B) && text_equal(argv[0], "/bin/bash") &&
	    access(argv[0], F_OK) < 0)
		argv[0] = xstrdup("/bin/sh");
	execvp(argv[0], argv);

	bool missing = errno == ENOENT;

	if (missing && !strchr(argv[0], '/'))
		log_line("%s: command not found", argv[0]);
	else if (errno == EAGAIN)
		log_line(
			"%s: its user has reached the limit of %ld processes and threads; end some "
			"with the signal KILL, or as root",
			argv[0], sysconf(_SC_CHILD_MAX));
	else
		log_line("%s: %m", argv[0]);
	_exit(missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void run_child(const struct spawn *spawn)
{
	struct error err;

	for (int fd = 0; fd < 3; fd++)
		dup2(spawn->stdio[fd], fd);
	log_init("sbx", false);
	setsid();
	if (spawn->exec->type == WIRE_EXEC_TERMINAL)
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
	spawn_drop_agent_settings();
	if (settle_in(spawn, &err) < 0) {
		log_line("%s", err.text);
		_exit(EXIT_SETUP);
	}
	execute(spawn->exec);
}

/* In a child, since a file system may hang; and not in the workload's cgroup, which may be frozen.
 */
int spawn_check(const struct wire_frame *exec, const struct wire_frame *defaults, struct error *err)
{
	int ends[2];

	if ((!wire_get(exec, WIRE_TAG_CWD).data && !wire_get(exec, WIRE_TAG_USER).data) ||
	    pipe2(ends, O_CLOEXEC) < 0)
		return 0;

	autoclose int verdict = ends[0];
	autoclose int child = -1;
	struct clone_args args = { CLONE_PIDFD, (uintptr_t)&child, .exit_signal = SIGCHLD };
	pid_t pid = syscall(SYS_clone3, &args, sizeof(args));

	if (pid == 0) {
		if (settle_in(&(struct spawn){ exec, defaults, { -1, -1, -1 }, -1 }, err) < 0)
			write_full(ends[1], err->text, strlen(err->text));
		_exit(0);
	}
	close(ends[1]);
	if (pid < 0)
		return 0;
	if (wait_for_fd(child, POLLIN, clock_deadline(CHECK_MS_MAX)) < 0) {
		kill(pid, SIGKILL);
		return 0;
	}
	/* Until it is reaped, it counts as one of the user's processes. */
	waitpid(pid, NULL, WNOHANG);
	*err = (struct error){ 0 };
	return read(verdict, err->text, sizeof(err->text) - 1) > 0 ? -1 : 0;
}

/* Born in its cgroup: moving a process there afterwards waits for an RCU grace period. */
static pid_t fork_into(int cgroup_fd)
{
	struct clone_args args = { CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = cgroup_fd };

	return syscall(SYS_clone3, &args, sizeof(args));
}

pid_t spawn_process(const struct spawn *spawn)
{
	pid_t pid = fork_into(spawn->cgroup_fd);

	if (pid == 0)
		run_child(spawn);
	return pid;
}

pid_t spawn_service(const char *const argv[], int fd, int cgroup_fd)
{
	pid_t pid = fork_into(cgroup_fd);

	if (pid != 0)
		return pid;
	if (fd >= 0) {
		dup2(fd, STDIN_FILENO);
		dup2(fd, STDOUT_FILENO);
		fcntl(fd, F_SETFL, 0);
	}
	setsid();
	spawn_drop_agent_settings();
	execve(argv[0], (char *const *)argv, (char *[]){ "PATH=" SPAWN_DEFAULT_PATH, NULL });
	log_line("run %s: %m", argv[0]);
	_exit(EXIT_CANNOT_RUN);
}
