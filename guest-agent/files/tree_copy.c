#include "guest-agent/files/tree_copy.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/limits.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clone_file.h"

#define OPEN_FOLDERS 64

/* nftw passes no context. */
static struct {
	size_t from_len;
	const char *to;
	bool (*is_left_out)(const char *path);
	void *linked_files; /* a tsearch tree */
	struct error *err;
} copy;

struct linked_file {
	ino_t inode;
	char path[];
};

static int by_inode(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(ino_t));
}

/* The copy that this file has already, or NULL. */
static const char *earlier_copy(const char *target, const struct stat *st)
{
	if (S_ISDIR(st->st_mode) || st->st_nlink < 2)
		return NULL;

	struct linked_file *file = xcalloc(1, sizeof(*file) + strlen(target) + 1);

	file->inode = st->st_ino;
	memcpy(file->path, target, strlen(target) + 1);

	struct linked_file **found = tsearch(file, &copy.linked_files, by_inode);

	if (found && *found == file)
		return NULL;
	free(file);
	return found ? (*found)->path : NULL;
}

static int create(const char *source, const char *target, const struct stat *st)
{
	if (S_ISDIR(st->st_mode))
		return mkdir(target, 0700) < 0 && errno != EEXIST ? -1 : 0;
	if (S_ISLNK(st->st_mode)) {
		autofree char *text = xcalloc(1, PATH_MAX + 1);

		return readlink(source, text, PATH_MAX) < 0 ? -1 : symlink(text, target);
	}
	if (!S_ISREG(st->st_mode))
		return mknod(target, st->st_mode, st->st_rdev);

	autoclose int from = open(source, O_RDONLY | O_CLOEXEC);
	autoclose int to = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return from < 0 || to < 0 ? -1 : copy_file(from, to);
}

static int copy_attributes(const char *source, const char *target)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t size = llistxattr(source, names, sizeof(names));

	for (const char *name = names; name < names + MAX(size, 0); name += strlen(name) + 1) {
		ssize_t len = lgetxattr(source, name, value, sizeof(value));

		if (len < 0 || lsetxattr(target, name, value, len, 0) < 0)
			return -1;
	}
	return 0;
}

static int fail(const char *path)
{
	error_set(copy.err, errno, "copy %.150s", path);
	return FTW_STOP;
}

static int copy_entry(const char *source, const struct stat *st, int type, struct FTW *place)
{
	const char *path = source + copy.from_len;

	if (copy.is_left_out && copy.is_left_out(path))
		return FTW_SKIP_SUBTREE;

	autofree char *target = xasprintf("%s%s", copy.to, path);
	const char *earlier = type == FTW_NS ? NULL : earlier_copy(target, st);

	if (type == FTW_NS || type == FTW_DNR ||
	    (earlier ? link(earlier, target) : create(source, target, st)) < 0)
		return fail(path);
	return FTW_CONTINUE;
}

/* Children first, so that they neither inherit a default ACL nor change a directory's time. */
static int describe_entry(const char *source, const struct stat *st, int type, struct FTW *place)
{
	const char *path = source + copy.from_len;
	autofree char *target = xasprintf("%s%s", copy.to, path);

	/* A change of owner clears set-user-ID and capabilities, so it comes first. */
	if (lchown(target, st->st_uid, st->st_gid) < 0)
		return errno == ENOENT ? FTW_CONTINUE : fail(path);
	if ((!S_ISLNK(st->st_mode) && chmod(target, st->st_mode & 07777) < 0) ||
	    copy_attributes(source, target) < 0 ||
	    utimensat(AT_FDCWD, target, (struct timespec[]){ st->st_atim, st->st_mtim },
		      AT_SYMLINK_NOFOLLOW) < 0)
		return fail(path);
	return FTW_CONTINUE;
}

int tree_copy(const char *from, const char *to, bool (*is_left_out)(const char *path),
	      struct error *err)
{
	const int flags = FTW_PHYS | FTW_ACTIONRETVAL;

	copy = (typeof(copy)){ strlen(from), to, is_left_out, .err = err };

	int result = nftw(from, copy_entry, OPEN_FOLDERS, flags)
			     ?: nftw(from, describe_entry, OPEN_FOLDERS, flags | FTW_DEPTH);

	if (result < 0)
		return error_set(err, errno, "read the files");
	return result ? -1 : 0;
}
