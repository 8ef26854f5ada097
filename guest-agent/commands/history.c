#include "guest-agent/commands/history.h"

#include <argz.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/fanotify.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "guest-agent/base/home_path.h"
#include "guest-agent/commands/history_names.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* So that a busy workload does not keep the agent from its requests. */
#define READS_AT_ONCE 64

static const char *next_home(const struct buffer *homes, const char *home)
{
	return argz_next(homes->data, homes->len, home);
}

static void add_home(struct buffer *homes, const char *given)
{
	autofree char *real = given ? realpath(given, NULL) : NULL;

	if (!real)
		return;
	for (const char *home = NULL; (home = next_home(homes, home));)
		if (text_equal(home, real))
			return;
	buffer_append(homes, real, strlen(real) + 1);
}

/* Each ends in a NUL. They are read anew each time, since users come and go. */
static struct buffer list_homes(const struct wire_frame *defaults)
{
	autofree char *variable = home_path_variable(defaults);
	FILE *users = fopen("/etc/passwd", "re");
	DIR *folder = opendir("/home");
	struct buffer homes = { 0 };

	add_home(&homes, "/root");
	add_home(&homes, variable);
	for (struct passwd *user; users && (user = fgetpwent(users));)
		add_home(&homes, user->pw_dir);
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		autofree char *path = xasprintf("/home/%s", entry->d_name);

		add_home(&homes, *entry->d_name == '.' ? NULL : path);
	}
	if (users)
		fclose(users);
	if (folder)
		closedir(folder);
	return homes;
}

/* Emptied first, since a program may have it open. A link to /dev/null stays. */
static void remove_history(const char *path)
{
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return;
	if ((st.st_size && st.st_nlink == 1 && truncate(path, 0) < 0) ||
	    (unlink(path) < 0 && errno != ENOENT))
		log_line("remove the history %s: %m", path);
}

/* below is empty, or ends in a slash. */
static void sweep(const char *home, const char *below)
{
	autofree char *path = xasprintf("%s/%s", home, below);
	DIR *folder = opendir(path);

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		autofree char *relative = xasprintf("%s%s", below, entry->d_name);
		bool is_dots = text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..");

		if (entry->d_type == DT_DIR && !is_dots && history_may_be_below(relative)) {
			autofree char *deeper = xasprintf("%s/", relative);

			sweep(home, deeper);
		} else if (entry->d_type == DT_REG && history_is_in_home(relative)) {
			autofree char *file = xasprintf("%s/%s", home, relative);

			remove_history(file);
		}
	}
	if (folder)
		closedir(folder);
}

static void sweep_homes(const struct wire_frame *defaults)
{
	autobuffer struct buffer homes = list_homes(defaults);

	for (const char *home = NULL; (home = next_home(&homes, home));)
		sweep(home, "");
}

static bool is_history(const char *path, const struct wire_frame *defaults)
{
	if (history_is_usual(basename(path)))
		return true;
	if (!strstr(path, "/."))
		return false;

	autobuffer struct buffer homes = list_homes(defaults);

	for (const char *home = NULL; (home = next_home(&homes, home));) {
		const char *rest = text_equal(home, "/") ? path : text_after(path, home);

		if (rest && *rest == '/' && history_is_in_home(rest + 1))
			return true;
	}
	return false;
}

/* An event has a handle of the folder, and then the name. */
static void on_new_file(const struct history *history, struct fanotify_event_info_fid *info,
			const struct wire_frame *defaults)
{
	struct file_handle *handle = (struct file_handle *)info->handle;
	const char *name = (const char *)handle->f_handle + handle->handle_bytes;
	char folder[PATH_MAX] = "";

	if (!history_may_be(name))
		return;

	autoclose int fd = open_by_handle_at(history->root_fd, handle, O_PATH | O_CLOEXEC);
	autofree char *link = xasprintf("self/fd/%d", fd);

	if (readlinkat(history->proc_fd, link, folder, sizeof(folder) - 1) < 0)
		return;

	autofree char *path = xasprintf("%s/%s", text_equal(folder, "/") ? "" : folder, name);

	if (is_history(path, defaults))
		remove_history(path);
}

void history_remove_new(const struct history *history, const struct wire_frame *defaults)
{
	static char events[64 * KIB] __attribute__((aligned(8)));
	struct fanotify_event_metadata event;
	ssize_t len;

	for (int i = 0;
	     i < READS_AT_ONCE && (len = read(history->watch_fd, events, sizeof(events))) > 0;
	     i++) {
		for (char *at = events; at < events + len; at += event.event_len) {
			memcpy(&event, at, sizeof(event)); /* they are aligned to only 4 bytes */
			if (event.mask & FAN_Q_OVERFLOW)
				sweep_homes(defaults);
			else
				on_new_file(history, (void *)(at + event.metadata_len), defaults);
		}
	}
}

/* For a kernel of the operator's that cannot watch: the usual names lead to /dev/null. */
static void cover_usual_names(const struct wire_frame *defaults)
{
	autobuffer struct buffer homes = list_homes(defaults);

	for (const char *home = NULL; (home = next_home(&homes, home));) {
		if (!text_equal(home, "/root") && !text_after(home, "/home/"))
			continue;
		for (const char *const *name = history_usual_names; *name; name++) {
			autofree char *path = xasprintf("%s/%s", home, *name);

			if (mknod(path, S_IFREG | 0600, 0) == 0)
				mount("/dev/null", path, NULL, MS_BIND, NULL);
		}
	}
}

void history_turn_off(struct history *history, int proc_fd, const struct wire_frame *defaults)
{
	*history = (struct history){ fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_DFID_NAME |
							   FAN_CLOEXEC | FAN_NONBLOCK,
						   O_RDONLY),
				     open("/", O_RDONLY | O_CLOEXEC), proc_fd };

	bool is_watched = fanotify_mark(history->watch_fd, FAN_MARK_ADD | FAN_MARK_FILESYSTEM,
					FAN_CREATE | FAN_MOVED_TO, AT_FDCWD, "/") == 0;

	sweep_homes(defaults);
	if (!is_watched)
		cover_usual_names(defaults);
}
