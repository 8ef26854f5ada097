#include "guest-agent/files/file_entries.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "guest-agent/base/home_path.h"
#include "guest-agent/files/file_details.h"
#include "lib/archive/tree_pack.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define WALK_DESCRIPTORS 64

mode_t file_entries_mode(const struct worker *worker, mode_t fallback)
{
	if (!wire_get(&worker->request, WIRE_TAG_MODE).data)
		return fallback & ALLPERMS;
	return wire_get_number(&worker->request, WIRE_TAG_MODE) & ALLPERMS;
}

int file_entries_make_parents(const char *path, struct error *err)
{
	autofree char *copy = xstrdup(path);

	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		if (mkdir(copy, 0777) < 0 && errno != EEXIST)
			return error_set(err, errno, "make the directory %.300s", copy);
	}
	return 0;
}

int file_entries_make_for(const char *path, const char *user, struct error *err)
{
	autofree char *made = xasprintf("%s/", path);
	struct account owner = { 0 };

	if (access(path, F_OK) == 0)
		return 0;
	account_find(user, &owner, err); /* a command says so if there is no such user */
	for (char *slash = made; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(made, 0755) == 0 ? chown(made, owner.uid, owner.groups[0]) < 0
					   : errno != EEXIST)
			return error_set(err, errno, "make the directory %.300s", made);
	}
	return 0;
}

void file_entries_put(struct worker *worker, int dir_fd, const char *path, const char *whole_path,
		      const struct stat *st)
{
	struct buffer *out = &worker->out;
	char target[PATH_MAX];
	ssize_t target_len =
		S_ISLNK(st->st_mode) ? readlinkat(dir_fd, path, target, sizeof(target) - 1) : 0;
	uint64_t seconds = MIN((uint64_t)MAX(st->st_mtime, 0), UINT64_MAX / NS_PER_S - 1);

	wire_put_number(out, WIRE_TAG_MODE, st->st_mode);
	wire_put_number(out, WIRE_TAG_SIZE, st->st_size);
	wire_put_number(out, WIRE_TAG_UID, st->st_uid);
	wire_put_number(out, WIRE_TAG_GID, st->st_gid);
	wire_put_number(out, WIRE_TAG_TIME_NS, seconds * NS_PER_S + st->st_mtim.tv_nsec);
	if (target_len > 0)
		wire_put(out, WIRE_TAG_TARGET, target, target_len);
	file_details_put(worker, whole_path, st);
}

/* With a folder's descriptor, name is a path from the request's. */
static int send_entry(struct worker *worker, int dir_fd, const char *path, const char *name,
		      int flags)
{
	autofree char *below = dir_fd == AT_FDCWD ? NULL : xasprintf("%s/%s", worker->path, name);
	struct stat st;

	if (fstatat(dir_fd, path, &st, flags) < 0)
		return -1;

	size_t frame = wire_begin(&worker->out, WIRE_ITEM);

	wire_put_text(&worker->out, WIRE_TAG_NAME, name);
	file_entries_put(worker, dir_fd, path, below ?: path, &st);
	worker_end_frame(worker, frame);
	return 0;
}

int file_entries_list(struct worker *worker, struct error *err)
{
	const char *path = worker->path;
	autofree char *after = wire_get_text(&worker->request, WIRE_TAG_AFTER);
	uint64_t left = wire_get_number(&worker->request, WIRE_TAG_LIMIT) ?: UINT64_MAX;
	autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct dirent **entries;
	int count = fd < 0 ? -1 : tree_list(fd, &entries), result = 0;

	if (count < 0)
		return error_set(err, errno, "list %.300s", path);
	for (int i = 0; i < count && left && result == 0; i++) {
		const char *name = entries[i]->d_name;

		if (after && strcmp(name, after) <= 0)
			continue;
		if (send_entry(worker, fd, name, name, AT_SYMLINK_NOFOLLOW) == 0)
			left--;
		else if (errno != ENOENT)
			result = error_set(err, errno, "look at %.300s/%s", path, name);
	}
	tree_list_free(entries, count);
	return result;
}

static int send_unless_excluded(void *worker, int dir_fd, const char *leaf, const char *name,
				const struct stat *st, struct error *err)
{
	if (worker_excludes(worker, name, S_ISDIR(st->st_mode)))
		return 0;
	if (send_entry(worker, dir_fd, leaf, name, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
		return error_set(err, errno, "look at %.300s", name);

	uint64_t levels =
		wire_get_number(&((struct worker *)worker)->request, WIRE_TAG_LIMIT) ?: UINT64_MAX;

	for (const char *slash = name; levels && slash; slash = strchr(slash + 1, '/'))
		levels--;
	return levels > 0;
}

int file_entries_list_tree(struct worker *worker, struct error *err)
{
	return tree_walk(worker->path, send_unless_excluded, worker, err);
}

int file_entries_stat(struct worker *worker, struct error *err)
{
	const char *path = worker->path;
	autofree char *copy = xstrdup(path);
	int flags = wire_get_number(&worker->request, WIRE_TAG_FOLLOW) ? 0 : AT_SYMLINK_NOFOLLOW;

	if (send_entry(worker, AT_FDCWD, path, basename(copy), flags) < 0)
		return error_set(err, errno, "look at %.300s", path);
	return 0;
}

/* Whoever asks this is more likely to mean a folder named "~", which tools make by mistake. */
static int refuse_bare_home(const struct worker *worker, const char *done, struct error *err)
{
	autofree char *given = wire_get_text(&worker->request, WIRE_TAG_PATH);

	if (!given || !home_path_is_bare(given))
		return 0;
	return error_set(err, 0,
			 "\"%.100s\" is a whole home, and is not %s; write ./%.100s for a folder "
			 "of that name, or the absolute path %.300s for the home",
			 given, done, given, worker->path);
}

int file_entries_move(struct worker *worker, struct error *err)
{
	const char *from = worker->path, *to = worker->new_path;
	bool overwrites = wire_get_number(&worker->request, WIRE_TAG_OVERWRITE);

	if (refuse_bare_home(worker, "moved", err) < 0)
		return -1;
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, overwrites ? 0 : RENAME_NOREPLACE) == 0)
		return 0;
	error_set(err, errno, "move %.300s to %.300s", from, to);
	if (err->code == EEXIST)
		return error_remedy(err, "choose another name, or ask to overwrite it");
	if (err->code == EXDEV)
		return error_remedy(err, "they are on different filesystems, so copy it instead");
	return -1;
}

/* nftw passes no context. */
static struct error *removal_error;

static int remove_visited(const char *path, const struct stat *st, int kind, struct FTW *where)
{
	if (remove(path) == 0 || errno == ENOENT)
		return 0;
	error_set(removal_error, errno, "remove %.300s", path);
	return 1;
}

int file_entries_remove(struct worker *worker, struct error *err)
{
	const char *path = worker->path;
	autofree char *copy = xstrdup(path);
	const char *leaf = basename(copy);
	int result;

	if (text_equal(leaf, "/") || text_equal(leaf, ".") || text_equal(leaf, ".."))
		return error_set(err, 0,
				 "\"/\", \".\" and \"..\" are not removed; name what is to go");
	if (refuse_bare_home(worker, "removed", err) < 0)
		return -1;
	removal_error = err;
	if (wire_get_number(&worker->request, WIRE_TAG_RECURSIVE))
		result = nftw(path, remove_visited, WALK_DESCRIPTORS,
			      FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	else
		result = remove(path);
	if (result >= 0)
		return -result;
	error_set(err, errno, "remove %.300s", path);
	return err->code == ENOTEMPTY ? error_remedy(err, "ask for a recursive removal") : -1;
}

int file_entries_make_directory(struct worker *worker, struct error *err)
{
	const char *path = worker->path;
	mode_t mode = file_entries_mode(worker, 0755);
	struct stat st;

	if (file_entries_make_parents(path, err) < 0)
		return -1;
	umask(0);
	if (mkdir(path, mode) == 0 && (!(mode & (S_ISUID | S_ISGID)) || chmod(path, mode) == 0))
		return 0;
	error_set(err, errno, "make the directory %.300s", path);
	return err->code == EEXIST && stat(path, &st) == 0 && S_ISDIR(st.st_mode) ? 0 : -1;
}
