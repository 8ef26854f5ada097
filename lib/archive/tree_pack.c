#include "lib/archive/tree_pack.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/archive/tar.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define FLUSH_SIZE (128 * KIB)

struct packer {
	const struct tree_pack_options *options;
	const char *top;
	struct buffer out;
	bool has_written;
	void *linked_files; /* a tsearch tree */
};

struct linked_file {
	dev_t device;
	ino_t inode;
	char name[];
};

static int is_child(const struct dirent *entry)
{
	return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

int tree_list(int dir_fd, struct dirent ***entries)
{
	return scandirat(dir_fd, ".", entries, is_child, by_bytes);
}

void tree_list_free(struct dirent **entries, int count)
{
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
}

bool tree_is_virtual(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 &&
	       (fs.f_type == PROC_SUPER_MAGIC || fs.f_type == SYSFS_MAGIC ||
		fs.f_type == CGROUP2_SUPER_MAGIC);
}

static int flush(struct packer *packer, struct error *err)
{
	const struct tree_pack_options *options = packer->options;
	int result = options->write(options->context, packer->out.data, packer->out.len, err);

	buffer_consume(&packer->out, packer->out.len);
	packer->has_written = true;
	return result;
}

static int flush_if_full(struct packer *packer, struct error *err)
{
	return packer->out.len < FLUSH_SIZE ? 0 : flush(packer, err);
}

static int cannot_read(const struct packer *packer, const char *name, struct error *err)
{
	/* What was removed since it was listed is simply not there. */
	if (errno == ENOENT)
		return 0;
	return error_set(err, errno, "read %.300s/%.300s", packer->top, name);
}

static struct tar_entry entry_for(enum tar_type type, const char *name, const struct stat *st)
{
	return (struct tar_entry){ type, name, .mode = st->st_mode,
				   .size = type == TAR_FILE ? st->st_size : 0,
				   .modified_s = MAX(st->st_mtime, 0) };
}

static int by_identity(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct linked_file, name));
}

/* The name under which this file was packed already, or NULL. */
static const char *earlier_name(struct packer *packer, const char *name, const struct stat *st)
{
	if (!packer->options->hard_links || st->st_nlink < 2)
		return NULL;

	struct linked_file *file = xcalloc(1, sizeof(*file) + strlen(name) + 1);

	file->device = st->st_dev;
	file->inode = st->st_ino;
	memcpy(file->name, name, strlen(name) + 1);

	struct linked_file **found = tsearch(file, &packer->linked_files, by_identity);

	if (found && *found == file)
		return NULL;
	free(file);
	return found ? (*found)->name : NULL;
}

static int pack_file(struct packer *packer, int fd, const char *name, const struct stat *st,
		     struct error *err)
{
	const char *earlier = earlier_name(packer, name, st);
	struct tar_entry entry = entry_for(earlier ? TAR_HARD_LINK : TAR_FILE, name, st);

	entry.target = earlier;
	tar_put_header(&packer->out, &entry);
	for (uint64_t left = entry.size; left;) {
		size_t wanted = MIN(left, FLUSH_SIZE);
		ssize_t len = read(fd, buffer_reserve(&packer->out, wanted), wanted);

		if (len <= 0)
			return error_set(err, len ? errno : ENODATA, "read %.300s/%.300s%s",
					 packer->top, name, len ? "" : ", which shrank meanwhile");
		buffer_commit(&packer->out, len);
		left -= len;
		if (flush_if_full(packer, err) < 0)
			return -1;
	}
	tar_put_padding(&packer->out, entry.size);
	return 0;
}

static int pack_symlink(struct packer *packer, int dir_fd, const char *leaf, const char *name,
			const struct stat *st, struct error *err)
{
	autofree char *target = xcalloc(1, TAR_NAME_MAX + 1);
	struct tar_entry entry = entry_for(TAR_SYMLINK, name, st);

	if (readlinkat(dir_fd, leaf, target, TAR_NAME_MAX) < 0)
		return cannot_read(packer, name, err);
	entry.target = target;
	tar_put_header(&packer->out, &entry);
	return 0;
}

static int pack_directory(struct packer *packer, int fd, const char *name, const struct stat *st,
			  struct error *err);

static int pack_child(struct packer *packer, int dir_fd, const char *parent, const char *leaf,
		      struct error *err)
{
	autofree char *name = xasprintf("%s%s%s", parent, *parent ? "/" : "", leaf);
	autoclose int fd = -1;
	struct stat st;

	/* This bounds the recursion too. */
	if (strlen(name) > TAR_NAME_MAX)
		return error_set(err, ENAMETOOLONG, "read %.300s/%.300s...", packer->top, name);
	if (fstatat(dir_fd, leaf, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_read(packer, name, err);
	if (packer->options->is_left_out &&
	    packer->options->is_left_out(packer->options->context, name, S_ISDIR(st.st_mode)))
		return 0;
	if (S_ISLNK(st.st_mode))
		return pack_symlink(packer, dir_fd, leaf, name, &st, err);
	/* It is looked at again once open, in case it was swapped for something else. */
	if ((S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)) &&
	    ((fd = openat(dir_fd, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) < 0 ||
	     fstat(fd, &st) < 0))
		return cannot_read(packer, name, err);
	if (S_ISDIR(st.st_mode))
		return pack_directory(packer, fd, name, &st, err);
	if (S_ISREG(st.st_mode))
		return pack_file(packer, fd, name, &st, err);
	if (packer->options->on_skipped)
		packer->options->on_skipped(name);
	return 0;
}

static int pack_directory(struct packer *packer, int fd, const char *name, const struct stat *st,
			  struct error *err)
{
	struct tar_entry entry = entry_for(TAR_DIRECTORY, name, st);
	struct dirent **children = NULL;
	int count = tree_is_virtual(fd) ? 0 : tree_list(fd, &children), result = 0;

	if (count < 0)
		return cannot_read(packer, name, err);
	tar_put_header(&packer->out, &entry);
	for (int i = 0; i < count && result == 0; i++)
		result = pack_child(packer, fd, name, children[i]->d_name, err)
				 ?: flush_if_full(packer, err);
	tree_list_free(children, count);
	return result;
}

int tree_pack(const char *path, const struct tree_pack_options *options, struct error *err)
{
	autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct packer packer = { options, .top = path };
	struct error ignored;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "open the directory %.300s", path);

	int result = pack_directory(&packer, fd, "", &st, err);

	if (result == 0) {
		tar_put_end(&packer.out);
		result = flush(&packer, err);
	} else if (packer.has_written) {
		flush(&packer, &ignored); /* so that the last good file arrives whole */
	}
	buffer_free(&packer.out);
	tdestroy(packer.linked_files, free);
	return result;
}

static int walk_below(int fd, const char *parent, tree_visitor *visit, void *context,
		      struct error *err)
{
	struct dirent **children = NULL;
	int count = fd < 0 ? -1 : tree_is_virtual(fd) ? 0 : tree_list(fd, &children), result = 0;

	if (count < 0)
		return errno == ENOENT ? 0 : error_set(err, errno, "read %.300s", parent);
	for (int i = 0; i < count && result >= 0; i++) {
		const char *leaf = children[i]->d_name;
		autofree char *name = xasprintf("%s%s%s", parent, *parent ? "/" : "", leaf);
		struct stat st;

		if (strlen(name) > TAR_NAME_MAX) {
			result = error_set(err, ENAMETOOLONG, "read %.300s...", name);
		} else if (fstatat(fd, leaf, &st, AT_SYMLINK_NOFOLLOW) < 0) {
			result = errno == ENOENT ? 0 : error_set(err, errno, "read %.300s", name);
		} else if ((result = visit(context, fd, leaf, name, &st, err)) > 0 &&
			   S_ISDIR(st.st_mode)) {
			autoclose int child =
				openat(fd, leaf, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

			result = walk_below(child, name, visit, context, err);
		}
	}
	tree_list_free(children, count);
	return MIN(result, 0);
}

int tree_walk(const char *path, tree_visitor *visit, void *context, struct error *err)
{
	autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno, "open the directory %.300s", path);
	return walk_below(fd, "", visit, context, err);
}
