#include "lib/archive/tree_unpack.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

/* Its mode may forbid filling it, and filling it changes its time, so both are set afterwards. */
struct new_directory {
	struct new_directory *outer;
	unsigned mode;
	uint64_t modified_s;
	char name[];
};

#define TIMES(seconds) ((struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { .tv_sec = (seconds) } })

static int cannot_write(const struct tree_unpacker *unpacker, const char *name, struct error *err)
{
	int code = errno;

	error_set(err, code, "write %.300s/%.300s", unpacker->top, name);
	if (code == ENOTDIR || code == EISDIR)
		return error_remedy(err, "something of another kind is in the way, and links are "
					 "not followed: remove it, or copy to another place");
	return -1;
}

static const char *leaf_of(const char *name)
{
	const char *slash = strrchr(name, '/');

	return slash ? slash + 1 : name;
}

static char *parent_of(const char *name)
{
	return xstrndup(name, leaf_of(name) - name);
}

/* Archives need not list every directory, hence makes_missing. */
static int open_beneath(int top_fd, const char *path, bool makes_missing)
{
	static const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	autofree char *copy = xstrdup(path);
	autoclose int fd = openat(top_fd, ".", flags);

	for (char *rest, *part = strtok_r(copy, "/", &rest); part && fd >= 0;
	     part = strtok_r(NULL, "/", &rest)) {
		autoclose int outer = take_fd(&fd);

		fd = openat(outer, part, flags);
		if (fd < 0 && errno == ENOENT && makes_missing && mkdirat(outer, part, 0777) == 0)
			fd = openat(outer, part, flags);
	}
	return take_fd(&fd);
}

static int enter_parent(struct tree_unpacker *unpacker, const char *name)
{
	char *parent = parent_of(name);

	if (unpacker->parent_fd < 0 || !text_equal(parent, unpacker->parent)) {
		close_fd(&unpacker->parent_fd);
		unpacker->parent_fd = open_beneath(unpacker->top_fd, parent, true);
	}
	free(unpacker->parent);
	unpacker->parent = parent;
	return unpacker->parent_fd;
}

static void remember_directory(struct tree_unpacker *unpacker, const struct tar_entry *entry)
{
	size_t size = strlen(entry->name) + 1;
	struct new_directory *directory = xcalloc(1, sizeof(*directory) + size);

	directory->outer = unpacker->new_directories;
	directory->mode = entry->mode;
	directory->modified_s = entry->modified_s;
	memcpy(directory->name, entry->name, size);
	unpacker->new_directories = directory;
}

static bool is_inside(const char *name, const char *directory)
{
	const char *rest = text_after(name, directory);

	return rest && (!*directory || *rest == '/');
}

/* Finishes the new directories that next_name is not in, or for NULL all of them. */
static int leave_directories(struct tree_unpacker *unpacker, const char *next_name,
			     struct error *err)
{
	while (unpacker->new_directories &&
	       !(next_name && is_inside(next_name, unpacker->new_directories->name))) {
		autofree struct new_directory *left = unpacker->new_directories;
		autoclose int place = open_beneath(unpacker->top_fd, left->name, false);
		autoclose int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_CLOEXEC);

		unpacker->new_directories = left->outer;
		if (fd < 0 || futimens(fd, TIMES(left->modified_s)) < 0 ||
		    fchmod(fd, left->mode) < 0)
			return cannot_write(unpacker, left->name, err);
	}
	return 0;
}

static int make_directory(struct tree_unpacker *unpacker, const struct tar_entry *entry)
{
	const char *leaf = leaf_of(entry->name);

	if (mkdirat(unpacker->parent_fd, leaf, 0700) == 0) {
		remember_directory(unpacker, entry);
		return 0;
	}

	autoclose int existing =
		errno == EEXIST ? open_beneath(unpacker->parent_fd, leaf, false) : -1;

	return existing < 0 ? -1 : 0;
}

static int make_symlink(struct tree_unpacker *unpacker, const struct tar_entry *entry)
{
	char temporary[STAGED_NAME_SIZE];

	staged_name(temporary);
	if (symlinkat(entry->target, unpacker->parent_fd, temporary) < 0)
		return -1;
	utimensat(unpacker->parent_fd, temporary, TIMES(entry->modified_s), AT_SYMLINK_NOFOLLOW);
	return staged_rename(unpacker->parent_fd, temporary, leaf_of(entry->name));
}

static int make_hard_link(struct tree_unpacker *unpacker, const struct tar_entry *entry)
{
	autofree char *parent = parent_of(entry->target);
	autoclose int from = open_beneath(unpacker->top_fd, parent, false);
	const char *leaf = leaf_of(entry->target);
	char temporary[STAGED_NAME_SIZE];
	struct stat st;

	if (from < 0 || fstatat(from, leaf, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	/* A device or a set-ID program that was there before gets no second name. */
	if (!(S_ISREG(st.st_mode) || S_ISLNK(st.st_mode)) || st.st_mode & (S_ISUID | S_ISGID)) {
		errno = EPERM;
		return -1;
	}
	staged_name(temporary);
	if (linkat(from, leaf, unpacker->parent_fd, temporary, 0) < 0)
		return -1;
	return staged_rename(unpacker->parent_fd, temporary, leaf_of(entry->name));
}

static int make_entry(struct tree_unpacker *unpacker, const struct tar_entry *entry)
{
	if (enter_parent(unpacker, entry->name) < 0)
		return -1;
	if (entry->type == TAR_DIRECTORY)
		return make_directory(unpacker, entry);
	if (entry->type == TAR_SYMLINK)
		return make_symlink(unpacker, entry);
	if (entry->type == TAR_HARD_LINK)
		return make_hard_link(unpacker, entry);
	free(unpacker->file_name);
	unpacker->file_entry = *entry;
	unpacker->file_entry.name = unpacker->file_name = xstrdup(entry->name);
	return staged_file_open(&unpacker->file, unpacker->parent_fd);
}

static int on_entry(struct tar_reader *reader, const struct tar_entry *entry, struct error *err)
{
	struct tree_unpacker *unpacker = container_of(reader, struct tree_unpacker, reader);

	if (leave_directories(unpacker, entry->name, err) < 0)
		return -1;
	if (!*entry->name && unpacker->made_top) {
		remember_directory(unpacker, entry);
		unpacker->made_top = false;
	}
	if (!*entry->name || entry->type == TAR_SPECIAL)
		return 0;
	return make_entry(unpacker, entry) < 0 ? cannot_write(unpacker, entry->name, err) : 0;
}

static int on_data(struct tar_reader *reader, const char *data, size_t len, struct error *err)
{
	struct tree_unpacker *unpacker = container_of(reader, struct tree_unpacker, reader);

	if (unpacker->admit && unpacker->admit(unpacker->context, unpacker->file.fd, len, err) < 0)
		return error_prefix(err, "write %.300s", unpacker->file_name);
	if (write_full(unpacker->file.fd, data, len) < 0)
		return cannot_write(unpacker, unpacker->file_name, err);
	return 0;
}

static int on_file_end(struct tar_reader *reader, struct error *err)
{
	struct tree_unpacker *unpacker = container_of(reader, struct tree_unpacker, reader);
	const struct tar_entry *entry = &unpacker->file_entry;

	if (fchmod(unpacker->file.fd, entry->mode) < 0 ||
	    futimens(unpacker->file.fd, TIMES(entry->modified_s)) < 0 ||
	    staged_file_commit(&unpacker->file, leaf_of(entry->name)) < 0)
		return cannot_write(unpacker, entry->name, err);
	return 0;
}

int tree_unpacker_open(struct tree_unpacker *unpacker, const char *top, struct error *err)
{
	static const struct tar_reader_ops ops = { on_entry, on_data, on_file_end };

	*unpacker = (struct tree_unpacker){
		.reader.ops = &ops, .top = top, .top_fd = -1, .parent_fd = -1, .file.fd = -1
	};
	unpacker->made_top = mkdir(top, 0777) == 0;
	if ((!unpacker->made_top && errno != EEXIST) ||
	    (unpacker->top_fd = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_set(err, errno, "make the directory %.300s", top);
	return 0;
}

int tree_unpacker_finish(struct tree_unpacker *unpacker, struct error *err)
{
	return tar_reader_finish(&unpacker->reader, err) ?: leave_directories(unpacker, NULL, err);
}

void tree_unpacker_close(struct tree_unpacker *unpacker)
{
	struct error ignored;

	staged_file_discard(&unpacker->file);
	while (unpacker->new_directories)
		leave_directories(unpacker, NULL, &ignored);
	close_fd(&unpacker->parent_fd);
	close_fd(&unpacker->top_fd);
	free(unpacker->parent);
	free(unpacker->file_name);
	tar_reader_free(&unpacker->reader);
}
