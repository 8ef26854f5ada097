#include "vmm/front/new_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

int new_file_open(struct new_file *file, const char *path, struct error *err)
{
	autofree char *temporary_path = xasprintf("%s.XXXXXX", path);
	struct stat st;

	if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
		return error_set(err, 0, "%s exists and is not a regular file", path);

	int fd = mkostemp(temporary_path, O_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno, "create %s", path);
	*file = (struct new_file){ xstrdup(path), xstrdup(temporary_path), fd };
	return 0;
}

int new_file_publish(struct new_file *file, struct error *err)
{
	autofree char *copy = xstrdup(file->path);
	autoclose int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0 || fsync(file->fd) < 0 || rename(file->temporary_path, file->path) < 0 ||
	    fsync(folder) < 0)
		return error_set(err, errno, "save %s", file->path);
	return 0;
}

void new_file_close(struct new_file *file)
{
	if (!file->path)
		return;
	unlink(file->temporary_path);
	free(file->path);
	free(file->temporary_path);
	close_fd(&file->fd);
	*file = (struct new_file){ 0 };
}

int open_scratch_beside(const char *path, struct error *err)
{
	struct new_file file;

	if (new_file_open(&file, path, err) < 0)
		return -1;

	int fd = take_fd(&file.fd);

	new_file_close(&file);
	return fd;
}
