#include "api/store/pool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/clone_file.h"

int pool_open_folder(const char *parent, const char *name, struct error *err)
{
	autofree char *path = xasprintf("%s/%s", parent, name);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? error_set(err, errno, "open %s", path) : fd;
}

int pool_create_folder(const char *parent, const char *name, struct error *err)
{
	autofree char *path = xasprintf("%s/%s", parent, name);

	if (mkdir(path, 0700) < 0)
		return error_set(err, errno, "create %s", path);
	return pool_open_folder(parent, name, err);
}

void pool_list(const char *path, void (*visit)(void *context, const char *name), void *context)
{
	DIR *folder = opendir(path);

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			visit(context, entry->d_name);
	if (folder)
		closedir(folder);
}

static void remove_file(void *folder, const char *name)
{
	autofree char *path = xasprintf("%s/%s", (const char *)folder, name);

	unlink(path);
}

void pool_remove_folder(const char *parent, const char *name)
{
	autofree char *path = xasprintf("%s/%s", parent, name);

	pool_list(path, remove_file, path);
	rmdir(path);
}

int pool_open_file(int folder, const char *name, int mode, struct error *err)
{
	int fd = openat(folder, name, mode | O_CLOEXEC, 0600);

	return fd < 0 ? error_set(err, errno, "open the file \"%s\" in the pool", name) : fd;
}

int pool_clone(int source_fd, int folder, const char *name, struct error *err)
{
	unlinkat(folder, name, 0);

	autoclose int fd = pool_open_file(folder, name, O_RDWR | O_CREAT | O_EXCL, err);

	if (fd < 0)
		return -1;
	if (clone_file(source_fd, fd) == 0)
		return take_fd(&fd);
	error_set(err, errno, "write the file \"%s\" in the pool", name);
	unlinkat(folder, name, 0);
	if (err->code == ENOSPC)
		error_remedy(err, "delete some sandboxes, or free space under the state folder");
	return -1;
}

int pool_publish(int source_fd, int folder, const char *name, struct error *err)
{
	autofree char *unfinished = xasprintf("%s~%d", name, gettid());
	autoclose int fd = pool_clone(source_fd, folder, unfinished, err);

	if (fd < 0)
		return -1;
	if (fsync(fd) == 0 && renameat(folder, unfinished, folder, name) == 0 && fsync(folder) == 0)
		return 0;
	error_set(err, errno, "save the file \"%s\" in the pool", name);
	unlinkat(folder, unfinished, 0);
	return -1;
}
