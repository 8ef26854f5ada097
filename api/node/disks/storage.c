#include "api/node/disks/storage.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "api/model/paths.h"
#include "api/node/node.h"
#include "lib/base/clone_file.h"

#define ROOM_MIN (64 * MIB)
/* Until the source is closed, a copy takes its size twice. */
#define WARM_COPY_MAX (128 * MIB)

int storage_open_folder(const char *parent, const char *name, struct error *err)
{
	autofree char *path = xasprintf("%s/%s", parent, name);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? error_set(err, errno, "open %s", path) : fd;
}

int storage_create_folder(const char *parent, const char *name, struct error *err)
{
	autofree char *path = xasprintf("%s/%s", parent, name);

	if (mkdir(path, 0700) < 0)
		return error_set(err, errno, "create %s", path);
	return storage_open_folder(parent, name, err);
}

static void list_at(int parent, const char *path, void (*visit)(void *context, const char *name),
		    void *context)
{
	DIR *folder = fdopendir(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			visit(context, entry->d_name);
	if (folder)
		closedir(folder);
}

void storage_list(const char *path, void (*visit)(void *context, const char *name), void *context)
{
	list_at(AT_FDCWD, path, visit, context);
}

static void remove_file(void *folder, const char *name)
{
	autofree char *path = xasprintf("%s/%s", (const char *)folder, name);

	unlink(path);
}

void storage_remove_folder(const char *parent, const char *name)
{
	autofree char *path = xasprintf("%s/%s", parent, name);

	storage_list(path, remove_file, path);
	rmdir(path);
}

static void remove_if_unfinished(void *folder, const char *name)
{
	if (strstr(name, STORAGE_UNFINISHED))
		remove_file(folder, name);
}

void storage_tidy(const char *path)
{
	autofree char *folder = xstrdup(path);

	storage_list(folder, remove_if_unfinished, folder);
}

int storage_open_file(int folder, const char *name, int mode, struct error *err)
{
	int fd = openat(folder, name, mode | O_CLOEXEC, 0600);

	return fd < 0 ? error_set(err, errno, "open the file \"%s\" in the storage", name) : fd;
}

static int create_from(int source_fd, int (*fill)(int, int), int folder, const char *name,
		       struct error *err)
{
	unlinkat(folder, name, 0);

	autoclose int fd = storage_open_file(folder, name, O_RDWR | O_CREAT | O_EXCL, err);

	if (fd < 0)
		return -1;
	if (fill(source_fd, fd) == 0)
		return take_fd(&fd);
	error_set(err, errno, "write the file \"%s\" in the storage", name);
	unlinkat(folder, name, 0);
	return -1;
}

int storage_clone(int source_fd, int folder, const char *name, struct error *err)
{
	return create_from(source_fd, clone_file, folder, name, err);
}

int storage_clone_warm(int source_fd, int folder, const char *name, struct error *err)
{
	struct stat st;
	bool is_small = fstat(source_fd, &st) == 0 && (uint64_t)st.st_blocks * 512 <= WARM_COPY_MAX;

	return create_from(source_fd, is_small ? copy_file : clone_file, folder, name, err);
}

int storage_rename(int folder, const char *old, const char *new, struct error *err)
{
	autoclose int fd = openat(folder, old, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fsync(fd) < 0 || renameat(folder, old, folder, new) < 0 || fsync(folder) < 0)
		return error_set(err, errno, "save the file \"%s\" in the storage", new);
	return 0;
}

int storage_publish(int source_fd, int folder, const char *name, struct error *err)
{
	autofree char *unfinished = xasprintf("%s" STORAGE_UNFINISHED "%d", name, gettid());
	autoclose int fd = storage_clone(source_fd, folder, unfinished, err);

	if (fd >= 0 && storage_rename(folder, unfinished, name, err) == 0)
		return 0;
	unlinkat(folder, unfinished, 0);
	return -1;
}

int storage_link(int from, const char *old, int to, const char *new, struct error *err)
{
	if (linkat(from, old, to, new, 0) == 0 ||
	    (errno == EEXIST && unlinkat(to, new, 0) == 0 && linkat(from, old, to, new, 0) == 0))
		return 0;
	return error_set(err, errno, "link the file \"%s\" in the storage", old);
}

struct syncing {
	int folder, code;
};

static void sync_file(void *context, const char *name)
{
	struct syncing *syncing = context;
	autoclose int fd = openat(syncing->folder, name, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fsync(fd) < 0)
		syncing->code = errno;
}

int storage_sync_folder(int folder, struct error *err)
{
	struct syncing syncing = { folder, 0 };

	list_at(folder, ".", sync_file, &syncing);
	sync_file(&syncing, ".");
	return syncing.code ? error_set(err, syncing.code, "sync a folder in the storage") : 0;
}

uint64_t storage_size_mib(void)
{
	struct statvfs disk;

	return statvfs(PATH_STORAGE, &disk) < 0 ? 0 : (uint64_t)disk.f_blocks * disk.f_frsize / MIB;
}

uint64_t storage_free_bytes(void)
{
	struct statvfs disk;

	return statvfs(PATH_STORAGE, &disk) < 0 ? UINT64_MAX
						: (uint64_t)disk.f_bavail * disk.f_frsize;
}

int storage_open_scratch(struct error *err)
{
	return storage_open_file(AT_FDCWD, PATH_KERNELS, O_TMPFILE | O_RDWR, err);
}

int storage_require_room(struct error *err)
{
	if (storage_free_bytes() >= ROOM_MIN)
		return 0;
	return error_set(err, ENOSPC, "less than 64 MiB is free on the state disk");
}
