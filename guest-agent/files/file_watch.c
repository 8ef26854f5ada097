#include "guest-agent/files/file_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "guest-agent/files/file_entries.h"
#include "lib/archive/staged_file.h"
#include "lib/archive/tree_pack.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define APPEARED (IN_CREATE | IN_MOVED_TO)
#define VANISHED (IN_DELETE | IN_MOVED_FROM)
#define WANTED (APPEARED | VANISHED | IN_MODIFY | IN_ATTRIB | IN_ONLYDIR | IN_EXCL_UNLINK)
#define TOP 1 /* the first watch's number */

struct watch {
	struct worker *worker;
	int fd;
	bool is_recursive;
	char **folders; /* by the number of their watch, and relative to the top */
	int count;
	const char *new_folder; /* that is being looked through; NULL for the top */
};

static void tell(struct worker *worker, enum wire_change change, const char *name, bool is_folder)
{
	size_t frame = wire_begin(&worker->out, WIRE_ITEM);
	struct stat st;

	wire_put_number(&worker->out, WIRE_TAG_CHANGE, change);
	wire_put_text(&worker->out, WIRE_TAG_NAME, name);
	if (name && change != WIRE_REMOVED && change != WIRE_MOVED_AWAY &&
	    wire_get_number(&worker->request, WIRE_TAG_AS_E2B) && lstat(name, &st) == 0)
		file_entries_put(worker, AT_FDCWD, name, name, &st);
	else
		wire_put_number(&worker->out, WIRE_TAG_MODE, is_folder ? S_IFDIR : 0);
	worker_end_frame(worker, frame);
}

static char *name_below(const char *folder, const char *leaf)
{
	return xasprintf("%s%s%s", folder, *folder ? "/" : "", leaf);
}

/* name is "" for the top, which is the working directory. */
static int add_folder(struct watch *watch, const char *name, struct error *err)
{
	int number = inotify_add_watch(watch->fd, *name ? name : ".",
				       WANTED | (*name ? IN_DONT_FOLLOW : IN_MOVE_SELF));

	if (number < 0 && errno == ENOSPC)
		return error_set(err, 0,
				 "the sandbox has reached its limit of watched folders; exclude "
				 "some, or raise fs.inotify.max_user_watches");
	if (number < 0)
		return errno == ENOENT || errno == ENOTDIR
			       ? 0
			       : error_set(err, errno, "watch %.300s", name);
	for (; watch->count <= number; watch->count++) {
		watch->folders = xrealloc(watch->folders, (watch->count + 1) * sizeof(char *));
		watch->folders[watch->count] = NULL;
	}
	free(watch->folders[number]);
	watch->folders[number] = xstrdup(name);
	return 1;
}

/* What got into a new folder before its watch did has had no event. */
static int take_entry(void *context, int dir_fd, const char *leaf, const char *below,
		      const struct stat *st, struct error *err)
{
	struct watch *watch = context;
	autofree char *name = name_below(watch->new_folder ?: "", below);

	if (worker_excludes(watch->worker, name, S_ISDIR(st->st_mode)))
		return 0;
	if (watch->new_folder)
		tell(watch->worker, WIRE_CREATED, name, S_ISDIR(st->st_mode));
	if (watch->new_folder && S_ISREG(st->st_mode) && st->st_size)
		tell(watch->worker, WIRE_MODIFIED, name, false);
	return S_ISDIR(st->st_mode) ? add_folder(watch, name, err) : 0;
}

static int add_new_tree(struct watch *watch, const char *name, struct error *err)
{
	int added = add_folder(watch, name, err);

	watch->new_folder = name;
	return added > 0 && tree_walk(name, take_entry, watch, err) < 0 && err->code != ENOENT
		       ? -1
		       : MIN(added, 0);
}

static void drop_tree(struct watch *watch, const char *name)
{
	for (int i = 0; i < watch->count; i++) {
		const char *rest = watch->folders[i] ? text_after(watch->folders[i], name) : NULL;

		if (!rest || (*rest && *rest != '/'))
			continue;
		inotify_rm_watch(watch->fd, i);
		free(watch->folders[i]);
		watch->folders[i] = NULL;
	}
}

/* A file that is being uploaded. Linux calls one that has no name yet by its number. */
static bool is_unfinished(const struct inotify_event *event, const char *name)
{
	uint64_t inode;

	return staged_is_name(event->name) ||
	       (event->mask & (IN_MODIFY | IN_ATTRIB) &&
		text_to_number(text_after(event->name, "#") ?: "", UINT64_MAX, &inode) &&
		access(name, F_OK) < 0);
}

static int take_event(struct watch *watch, const struct inotify_event *event, struct error *err)
{
	const char *folder =
		event->wd > 0 && event->wd < watch->count ? watch->folders[event->wd] : NULL;
	bool is_folder = event->mask & IN_ISDIR;

	if (event->mask & IN_Q_OVERFLOW) {
		watch->new_folder = NULL;
		if (watch->is_recursive && tree_walk(".", take_entry, watch, err) < 0)
			return -1;
		tell(watch->worker, WIRE_CHANGES_LOST, NULL, false);
	}
	if (!folder || !event->len)
		return 0;

	autofree char *name = name_below(folder, event->name);

	if (worker_excludes(watch->worker, name, is_folder) || is_unfinished(event, name))
		return 0;
	tell(watch->worker,
	     event->mask & APPEARED ? WIRE_CREATED
	     : event->mask & IN_MOVED_FROM &&
			     wire_get_number(&watch->worker->request, WIRE_TAG_AS_E2B)
		     ? WIRE_MOVED_AWAY
	     : event->mask & VANISHED  ? WIRE_REMOVED
	     : event->mask & IN_MODIFY ? WIRE_MODIFIED
				       : WIRE_ATTRIBUTES,
	     name, is_folder);
	if (is_folder && event->mask & IN_MOVED_FROM)
		drop_tree(watch, name);
	return is_folder && watch->is_recursive && event->mask & APPEARED
		       ? add_new_tree(watch, name, err)
		       : 0;
}

/* Linux tells of a directory's removal only once it is nobody's working directory. */
static int wait_for_events(struct watch *watch, const char *top, struct error *err)
{
	if (chdir("/") < 0 || wait_for_fd(watch->fd, POLLIN, UINT64_MAX) < 0)
		return error_set(err, errno, "wait for changes");
	watch->is_recursive &= chdir(top) == 0;
	return 0;
}

/* It is a worker's last act, so it frees nothing. */
int file_watch(struct worker *worker, struct error *err)
{
	static char events[64 * KIB] __attribute__((aligned(__alignof__(struct inotify_event))));
	struct watch watch = { worker, inotify_init1(IN_CLOEXEC),
			       .is_recursive =
				       wire_get_number(&worker->request, WIRE_TAG_RECURSIVE) };
	char *top;

	if (watch.fd < 0 || chdir(worker->path) < 0 || !(top = realpath(".", NULL)))
		return error_set(err, errno, "watch %.300s", worker->path);
	if (add_folder(&watch, "", err) < 0 ||
	    (watch.is_recursive && tree_walk(".", take_entry, &watch, err) < 0))
		return -1;
	tell(worker, WIRE_WATCHING, NULL, false);
	for (;;) {
		worker_flush(worker);
		if (wait_for_events(&watch, top, err) < 0)
			return -1;

		ssize_t len = read(watch.fd, events, sizeof(events));
		const char *end = events + MAX(len, 0);

		for (const char *at = events; at < end;) {
			const struct inotify_event *event = (const void *)at;

			if (event->wd == TOP && event->mask & (IN_IGNORED | IN_MOVE_SELF))
				return 0;
			if (take_event(&watch, event, err) < 0)
				return -1;
			at += sizeof(*event) + event->len;
		}
	}
}
