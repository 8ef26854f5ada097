#include "guest-agent/scrub/layer.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <search.h>
#include <sys/xattr.h>

#include "guest-agent/base/own_folder.h"
#include "guest-agent/boot/customs.h"
#include "guest-agent/scrub/scrub_choices.h"
#include "lib/archive/tar.h"
#include "lib/archive/tree_pack.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define PIECE_SIZE MIB

struct layer {
	int drive;
	uint64_t offset;
	struct buffer out;
	void *linked_files; /* a tsearch tree */
};

struct linked_file {
	ino_t inode;
	char name[];
};

static int flush(struct layer *layer, const char *name, struct error *err)
{
	if (pwrite_full(layer->drive, layer->out.data, layer->out.len, layer->offset) < 0)
		return errno != ENOSPC ? error_set(err, errno, "write the archive")
				       : error_set(err, 0,
						   "with their holes filled, the files take far "
						   "more room than their "
						   "disk; leave out sparse files, such as /%.300s",
						   name);
	layer->offset += layer->out.len;
	buffer_consume(&layer->out, layer->out.len);
	return 0;
}

static int by_inode(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(ino_t));
}

/* The name under which this file was written already, or NULL. */
static const char *earlier_name(struct layer *layer, const char *name, const struct stat *st)
{
	if (S_ISDIR(st->st_mode) || st->st_nlink < 2)
		return NULL;

	struct linked_file *file = xcalloc(1, sizeof(*file) + strlen(name) + 1);

	file->inode = st->st_ino;
	memcpy(file->name, name, strlen(name) + 1);

	struct linked_file **found = tsearch(file, &layer->linked_files, by_inode);

	if (found && *found == file)
		return NULL;
	free(file);
	return found ? (*found)->name : NULL;
}

static void put_attributes(struct layer *layer, const char *path)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t size = llistxattr(path, names, sizeof(names)), len;
	autobuffer struct buffer records = { 0 };

	for (const char *name = names; name < names + MAX(size, 0); name += strlen(name) + 1)
		if (!strchr(name, '=') && (len = lgetxattr(path, name, value, sizeof(value))) >= 0)
			tar_add_attribute(&records, name, value, len);
	tar_put_records(&layer->out, &records);
}

static int put_content(struct layer *layer, const char *name, uint64_t size, struct error *err)
{
	autoclose int fd = size ? open(name, O_RDONLY | O_CLOEXEC) : -1;

	for (uint64_t at = 0, len; at < size; at += len) {
		len = MIN(size - at, PIECE_SIZE);
		if (pread_full(fd, buffer_reserve(&layer->out, len), len, at) < 0)
			return error_set(err, errno, "read /%.300s", name);
		buffer_commit(&layer->out, len);
		if (layer->out.len >= PIECE_SIZE && flush(layer, name, err) < 0)
			return -1;
	}
	tar_put_padding(&layer->out, size);
	return 0;
}

static enum tar_type type_of(mode_t mode)
{
	return S_ISDIR(mode)   ? TAR_DIRECTORY
	       : S_ISLNK(mode) ? TAR_SYMLINK
	       : S_ISREG(mode) ? TAR_FILE
			       : TAR_SPECIAL;
}

/* What the agent has put there. Such a link stood for a file of the sandbox's environment. */
static bool is_ours(const char *path, const char *target)
{
	return text_equal(path, "/lost+found") || text_equal(path, CUSTOMS_PROFILE) ||
	       text_after(target, AGENT_FOLDER "/");
}

static int put_entry(void *context, int dir_fd, const char *leaf, const char *name,
		     const struct stat *st, struct error *err)
{
	struct layer *layer = context;
	autofree char *path = xasprintf("/%s", name), *target = xcalloc(1, PATH_MAX + 1);

	if (S_ISLNK(st->st_mode) && readlinkat(dir_fd, leaf, target, PATH_MAX) < 0)
		return error_set(err, errno, "read %.300s", path);
	if (S_ISSOCK(st->st_mode) || is_ours(path, target) || scrub_choices_leave_out(path))
		return 0;
	if (text_after(leaf, ".wh."))
		return error_set(err, 0,
				 "an image cannot hold %.300s, since such a name stands for a "
				 "deletion there; leave it out",
				 path);

	const char *earlier = earlier_name(layer, name, st);
	struct tar_entry entry = { earlier ? TAR_HARD_LINK : type_of(st->st_mode), name,
				   earlier ?: target, .modified_s = MAX(st->st_mtime, 0),
				   .exact = st };

	entry.size = entry.type == TAR_FILE ? st->st_size : 0;
	put_attributes(layer, path);
	tar_put_header(&layer->out, &entry);
	return put_content(layer, name, entry.size, err)
		       ?: (layer->out.len < PIECE_SIZE ? 0 : flush(layer, name, err)) ?: 1;
}

/* It is a worker's last act, so it frees nothing. */
int layer_write(struct worker *worker, int drive, struct error *err)
{
	uint64_t start = wire_get_number(&worker->request, WIRE_TAG_OFFSET);
	struct layer layer = { drive, .offset = start };
	struct stat top;

	if (stat("/", &top) < 0)
		return error_set(err, errno, "read the disk");
	if (put_entry(&layer, AT_FDCWD, "", "", &top, err) < 0 ||
	    tree_walk("/", put_entry, &layer, err) < 0)
		return -1;
	tar_put_end(&layer.out);
	if (flush(&layer, "", err) < 0)
		return -1;
	if (fsync(drive) < 0)
		return error_set(err, errno, "write the archive");

	size_t frame = wire_begin(&worker->out, WIRE_ITEM);

	wire_put_number(&worker->out, WIRE_TAG_SIZE, layer.offset - start);
	worker_end_frame(worker, frame);
	return 0;
}
