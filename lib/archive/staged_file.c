#include "lib/archive/staged_file.h"

#include <fcntl.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define PREFIX ".sbx-"
#define DIGITS 16

void staged_name(char temporary[STAGED_NAME_SIZE])
{
	random_hex(temporary + snprintf(temporary, STAGED_NAME_SIZE, PREFIX), DIGITS);
}

bool staged_is_name(const char *name)
{
	return strlen(text_after(name, PREFIX) ?: "") == DIGITS;
}

int staged_rename(int dir_fd, const char *temporary, const char *name)
{
	int result = renameat(dir_fd, temporary, dir_fd, name), code = errno;

	/* Also after success: renaming a file onto another of its own names does nothing. */
	unlinkat(dir_fd, temporary, 0);
	errno = code;
	return result;
}

int staged_file_open(struct staged_file *file, int dir_fd)
{
	*file = (struct staged_file){ .fd = -1, .dir_fd = dir_fd };
	/* Only through /proc can anyone but root give such a file a name. */
	if (access("/proc/self/fd", F_OK) == 0)
		file->fd = openat(dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	if (file->fd >= 0)
		return 0;
	staged_name(file->temporary);
	file->fd = openat(dir_fd, file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return file->fd < 0 ? -1 : 0;
}

static int link_as(const struct staged_file *file, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	return linkat(AT_FDCWD, path, file->dir_fd, name, AT_SYMLINK_FOLLOW);
}

int staged_file_commit(struct staged_file *file, const char *name)
{
	if (!*file->temporary) {
		if (link_as(file, name) == 0)
			return close(take_fd(&file->fd));
		staged_name(file->temporary);
		if (link_as(file, file->temporary) < 0)
			return -1;
	}
	if (staged_rename(file->dir_fd, file->temporary, name) < 0)
		return -1;
	return close(take_fd(&file->fd));
}

void staged_file_discard(struct staged_file *file)
{
	if (file->fd >= 0 && *file->temporary)
		unlinkat(file->dir_fd, file->temporary, 0);
	close_fd(&file->fd);
}
