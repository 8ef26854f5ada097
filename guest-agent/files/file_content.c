#include "guest-agent/files/file_content.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "guest-agent/files/file_details.h"
#include "guest-agent/files/file_entries.h"
#include "guest-agent/files/upload_memory.h"
#include "lib/archive/tree_pack.h"
#include "lib/archive/tree_unpack.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define READ_SIZE (128 * KIB)

/* Asked before opening, since merely opening a FIFO or a device has effects. */
static int require_regular(const char *verb, const char *path, mode_t mode, struct error *err)
{
	if (S_ISDIR(mode))
		return error_set(err, EISDIR, "%s %.300s", verb, path);
	if (!S_ISREG(mode))
		return error_set(err, 0,
				 "%.300s is a FIFO, a socket or a device; run a command to %s it",
				 path, verb);
	return 0;
}

int file_content_read(struct worker *worker, struct error *err)
{
	const struct wire_frame *request = &worker->request;
	const char *path = worker->path;
	autofree char *data = xcalloc(1, READ_SIZE);
	uint64_t offset = wire_get_number(request, WIRE_TAG_OFFSET);
	uint64_t left = wire_get_number(request, WIRE_TAG_LENGTH) ?: UINT64_MAX;
	struct stat st;

	if (stat(path, &st) == 0 && require_regular("read", path, st.st_mode, err) < 0)
		return -1;

	autoclose int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || (offset && lseek(fd, offset, SEEK_SET) < 0))
		return error_set(err, errno, "read %.300s", path);
	for (ssize_t len; left && (len = read(fd, data, MIN(left, READ_SIZE))); left -= len) {
		if (len < 0)
			return error_set(err, errno, "read %.300s", path);
		worker_send_bytes(worker, data, len);
	}
	return 0;
}

static int receive_into(struct worker *worker, int fd, const char *path, struct error *err)
{
	struct wire_field bytes;
	int more;

	while ((more = worker_receive_bytes(worker, &bytes, err)) > 0) {
		if (upload_memory_admit(worker->memory, fd, bytes.len, err) < 0)
			return error_prefix(err, "write %.300s", path);
		if (write_full(fd, bytes.data, bytes.len) < 0)
			return error_set(err, errno, "write %.300s", path);
	}
	return more;
}

/* Such as /etc/hosts, which is a mount, and the kernel's settings. */
static bool is_irreplaceable(const char *path, const struct statx *old)
{
	autoclose int fd = open(path, O_PATH | O_CLOEXEC);

	return old->stx_attributes & STATX_ATTR_MOUNT_ROOT || tree_is_virtual(fd);
}

static int write_in_place(struct worker *worker, const char *path, struct error *err)
{
	autoclose int place = open(path, O_PATH | O_CLOEXEC);

	/* Before the old content is gone. */
	if (upload_memory_admit(worker->memory, place, 0, err) < 0)
		return error_prefix(err, "write %.300s", path);

	autoclose int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno, "write %.300s", path);
	return receive_into(worker, fd, path, err);
}

/* They have seen only a name appear, and many wait for a change of attributes or of content. */
static void tell_watchers(const char *path)
{
	const struct timespec now = { .tv_nsec = UTIME_NOW }, same = { .tv_nsec = UTIME_OMIT };

	utimensat(AT_FDCWD, path, (struct timespec[]){ now, now }, 0);
	utimensat(AT_FDCWD, path, (struct timespec[]){ same, now }, 0);
}

/* old is NULL for a new file. */
static int write_atomically(struct worker *worker, const char *path, const struct statx *old,
			    struct error *err)
{
	autofree char *for_parent = xstrdup(path), *for_leaf = xstrdup(path);
	autoclose int dir_fd = open(dirname(for_parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
	autodiscard struct staged_file file = { .fd = -1 };
	mode_t mode = old ? old->stx_mode : 0644;

	if (dir_fd < 0 || (old && access(path, W_OK) < 0) || staged_file_open(&file, dir_fd) < 0)
		return error_set(err, errno, "write %.300s", path);
	if (receive_into(worker, file.fd, path, err) < 0)
		return -1;
	/* Only root can keep another's ownership. For the rest, the file becomes theirs. */
	if (old && fchown(file.fd, old->stx_uid, old->stx_gid) < 0)
		mode &= ~(S_ISUID | S_ISGID);
	/* Synced first, so that not even a crash leaves the name on half a file. */
	if (file_details_set_attributes(worker, file.fd) < 0 ||
	    fchmod(file.fd, file_entries_mode(worker, mode)) < 0 || fsync(file.fd) < 0 ||
	    staged_file_commit(&file, basename(for_leaf)) < 0)
		return error_set(err, errno, "write %.300s", path);
	tell_watchers(path);
	return 0;
}

int file_content_write(struct worker *worker, struct error *err)
{
	const char *given = worker->path;
	autofree char *resolved = realpath(given, NULL); /* a link stays, and its target changes */
	const char *path = resolved ?: given;
	struct statx old;

	if (statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &old) == 0) {
		if (require_regular("write", given, old.stx_mode, err) < 0)
			return -1;
		if (is_irreplaceable(path, &old))
			return write_in_place(worker, path, err);
		return write_atomically(worker, path, &old, err);
	}
	if (errno != ENOENT || !*path)
		return error_set(err, errno, "write %.300s", path);
	if (path[strlen(path) - 1] == '/')
		return error_set(err, EISDIR, "write %.300s", path);
	return file_entries_make_parents(path, err) ?: write_atomically(worker, path, NULL, err);
}

static int send_packed(void *worker, const char *data, size_t len, struct error *err)
{
	worker_send_bytes(worker, data, len);
	return 0;
}

int file_content_pack(struct worker *worker, struct error *err)
{
	const char *path = worker->path;
	struct tree_pack_options options = {
		.write = send_packed,
		.context = worker,
		.is_left_out = worker_excludes,
		.hard_links = wire_get_number(&worker->request, WIRE_TAG_HARD_LINKS),
	};

	return tree_pack(path, &options, err);
}

static int admit_to_memory(void *memory, int fd, size_t len, struct error *err)
{
	return upload_memory_admit(memory, fd, len, err);
}

static int receive_tree(struct worker *worker, struct tree_unpacker *unpacker, struct error *err)
{
	struct wire_field bytes;
	int more;

	unpacker->admit = admit_to_memory;
	unpacker->context = worker->memory;
	while ((more = worker_receive_bytes(worker, &bytes, err)) > 0)
		if (tar_read(&unpacker->reader, bytes.data, bytes.len, err) < 0)
			return -1;
	return more ?: tree_unpacker_finish(unpacker, err);
}

int file_content_unpack(struct worker *worker, struct error *err)
{
	const char *path = worker->path;
	struct tree_unpacker unpacker;

	if (file_entries_make_parents(path, err) < 0)
		return -1;

	int result =
		tree_unpacker_open(&unpacker, path, err) ?: receive_tree(worker, &unpacker, err);

	tree_unpacker_close(&unpacker);
	return result;
}
