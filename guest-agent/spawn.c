#include "guest-agent/spawn.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/log.h"
#include "lib/text.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define GROUPS_MAX 256

enum {
	EXIT_SETUP = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* Everything below runs in the child, which ends in exec or exit, and so frees nothing. */

struct account {
	const char *name; /* NULL for a number that /etc/passwd lacks */
	const char *home;
	uid_t uid;
	gid_t groups[GROUPS_MAX]; /* the primary one first */
	size_t group_count;
};

/* The image's own files, read directly: a static program has no name service switch. */
static bool find_user(const char *user, struct account *account)
{
	FILE *file = fopen("/etc/passwd", "re");
	uint64_t number = 0;
	bool is_number = text_to_number(user, UINT32_MAX - 1, &number);

	*account = (struct account){ .home = "/", .uid = number, .groups = { number }, 1 };
	for (struct passwd *entry; file && (entry = fgetpwent(file));) {
		if (is_number ? entry->pw_uid != number : !text_equal(entry->pw_name, user))
			continue;
		*account = (struct account){ xstrdup(entry->pw_name),
					     xstrdup(entry->pw_dir),
					     entry->pw_uid,
					     { entry->pw_gid },
					     1 };
		break;
	}
	if (file)
		fclose(file);
	return is_number || account->name;
}

/* Adds the user's supplementary groups or, where one group is asked for, sets only that. */
static bool find_groups(const char *wanted, struct account *account)
{
	uint64_t number;

	if (wanted && text_to_number(wanted, UINT32_MAX - 1, &number)) {
		account->groups[0] = number;
		return true;
	}

	FILE *file = fopen("/etc/group", "re");
	bool found = !wanted;

	for (struct group *entry; file && (entry = fgetgrent(file));) {
		if (wanted && text_equal(entry->gr_name, wanted)) {
			account->groups[0] = entry->gr_gid;
			found = true;
		}
		for (char **member = entry->gr_mem; !wanted && account->name && *member; member++)
			if (text_equal(*member, account->name) && account->group_count < GROUPS_MAX)
				account->groups[account->group_count++] = entry->gr_gid;
	}
	if (file)
		fclose(file);
	return found;
}

static void become_user(const struct wire_frame *exec, struct account *account)
{
	char *group = wire_get_text(exec, WIRE_TAG_USER) ?: xstrdup("0");
	const char *user = strsep(&group, ":");

	if (!find_user(user, account) || !find_groups(group, account)) {
		log_line("this image has no user %s%s%s", user, group ? " or no group " : "",
			 group ?: "");
		_exit(EXIT_SETUP);
	}
	/* Or the command could not open /dev/stdout again. */
	for (int fd = 0; fd < 3 && account->uid; fd++)
		if (lseek(fd, 0, SEEK_CUR) < 0 && fchown(fd, account->uid, -1) < 0)
			log_line("hand over a pipe: %m");
	if (setgroups(account->group_count, account->groups) < 0 ||
	    setgid(account->groups[0]) < 0 || setuid(account->uid) < 0) {
		log_line("change to user %s: %m", user);
		_exit(EXIT_SETUP);
	}
}

static void put_variables(const struct wire_frame *frame)
{
	struct wire_field field;

	for (size_t cursor = 0; wire_next(frame, WIRE_TAG_ENV, &cursor, &field);)
		putenv(xstrndup(field.data, field.len));
}

static void enter_directory(const struct wire_frame *exec, const struct account *account)
{
	char *directory = wire_get_text(exec, WIRE_TAG_CWD);

	/* A home that is missing leaves it in the root. */
	if (chdir(account->home) < 0 && !directory)
		return;
	if (directory && chdir(directory) < 0) {
		log_line("change to the directory %s: %m", directory);
		_exit(EXIT_SETUP);
	}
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
	execvp(argv[0], argv);

	bool missing = errno == ENOENT;

	if (missing && !strchr(argv[0], '/'))
		log_line("%s: command not found", argv[0]);
	else
		log_line("%s: %m", argv[0]);
	_exit(missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void run_child(const struct spawn *spawn)
{
	struct account account;
	sigset_t none;

	for (int fd = 0; fd < 3; fd++)
		dup2(spawn->stdio[fd], fd);
	log_init("sbx", false);
	setsid();
	/* Before exec, so that not even a command that forks at once keeps PID 1's protection. */
	write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "0");
	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	become_user(spawn->exec, &account);
	clearenv();
	setenv("PATH", DEFAULT_PATH, 1);
	setenv("HOME", account.home, 1);
	if (account.name)
		setenv("USER", account.name, 1);
	put_variables(&(struct wire_frame){ .payload = spawn->environment->data,
					    .len = spawn->environment->len });
	put_variables(spawn->exec);
	enter_directory(spawn->exec, &account);
	execute(spawn->exec);
}

pid_t spawn_process(const struct spawn *spawn)
{
	/* Born in its cgroup: moving a process there afterwards waits for an RCU grace period. */
	struct clone_args args = {
		.flags = CLONE_INTO_CGROUP,
		.exit_signal = SIGCHLD,
		.cgroup = spawn->cgroup_fd,
	};
	pid_t pid = syscall(SYS_clone3, &args, sizeof(args));

	if (pid == 0)
		run_child(spawn);
	return pid;
}
