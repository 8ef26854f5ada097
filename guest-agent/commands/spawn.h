/* Starting a command's process. */
#pragma once

#include "lib/proto/wire.h"

#define SPAWN_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Has a PATH of the sandbox's own once more, for after /etc/profile has replaced it. */
#define SPAWN_PATH_VARIABLE "SANDBOXER_PATH"
#define SPAWN_TERMINAL_LANG "C.UTF-8"

struct spawn {
	const struct wire_frame *exec;
	const struct wire_frame *defaults; /* the sandbox's variables, user and directory */
	int stdio[3];
	int cgroup_fd;
};

/*
 * Fails if the request names a user or a directory that a command could not have. The message then
 * starts with "user" or "cwd" in quotes, by which the daemon knows whose fault it is.
 */
int spawn_check(const struct wire_frame *exec, const struct wire_frame *defaults,
		struct error *err);
/*
 * Gives the pid, or -1 with errno. What fails in the child is told on its standard error, with
 * status 127 or 126 as in a shell, or 125 for a user or a directory that the check has not caught.
 */
pid_t spawn_process(const struct spawn *spawn);
/* A program of the image that is no command: as root, on fd or, for -1, on the console. */
pid_t spawn_service(const char *const argv[], int fd, int cgroup_fd);
/* For any child of PID 1: undoes its signal settings. */
void spawn_drop_agent_settings(void);
/* The request's field, or else the sandbox's, or NULL. */
char *spawn_setting(const struct wire_frame *request, const struct wire_frame *defaults,
		    enum wire_tag tag);
/* Likewise its user. E2B's programs expect "user", where nobody is named and that one exists. */
char *spawn_user(const struct wire_frame *request, const struct wire_frame *defaults);
