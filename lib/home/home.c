#include "lib/home/home.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

const char *nonempty_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

char *home_path_of_user(struct error *err)
{
	const char *value;

	if ((value = nonempty_variable("SANDBOXER_HOME")))
		return xstrdup(value);
	if ((value = nonempty_variable("XDG_STATE_HOME")))
		return xasprintf("%s/sandboxer", value);
	if ((value = nonempty_variable("HOME")))
		return xasprintf("%s/.local/state/sandboxer", value);
	error_set(err, 0, "there is no home folder; set SANDBOXER_HOME to a folder for the state");
	return NULL;
}

char *home_path(struct error *err)
{
	char *own = home_path_of_user(err);
	autofree char *own_key = xasprintf("%s/" HOME_OWNER_KEY, own ?: "");

	if (nonempty_variable("SANDBOXER_HOME") || (own && access(own_key, F_OK) == 0) ||
	    access(SERVICE_HOME "/" HOME_OWNER_KEY, R_OK) < 0)
		return own;
	free(own);
	return xstrdup(SERVICE_HOME);
}

bool home_belongs_to_service(const char *home)
{
	return strcmp(home, SERVICE_HOME) == 0 && !nonempty_variable("SANDBOXER_HOME");
}

int home_open(const char *path, struct error *err)
{
	autofree char *parent = xstrdup(path);

	for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(parent, 0700);
		*slash = '/';
	}
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_set(err, errno, "create the state folder %s", path);

	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? error_set(err, errno, "open the state folder %s", path) : fd;
}

int home_lock(int home_fd, struct error *err)
{
	autoclose int fd = openat(home_fd, HOME_LOCK, O_RDWR | O_CREAT | O_NOFOLLOW, 0644);

	if (fd < 0 || fchmod(fd, 0644) < 0)
		return error_set(err, errno, "open %s in the state folder", HOME_LOCK);
	if (fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
		return error_set(err, 0,
				 "a daemon is using this state folder; stop it with 'sbx down'");
	return take_fd(&fd);
}

pid_t home_lock_holder(int home_fd)
{
	autoclose int fd = openat(home_fd, HOME_LOCK, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return -1;
	return MAX(lock.l_pid, 0);
}

char *path_beside_program(const char *relative)
{
	char program[PATH_MAX] = "";

	/* Not realpath, which fails once an upgrade has replaced the file. */
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return xasprintf("./%s", relative);
	return xasprintf("%s/%s", dirname(program), relative);
}
