/* A descriptor in a struct that starts as zeroes. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

struct optional_fd {
	bool is_there;
	int fd;
};

/* Both give -1 for none. */
static inline int optional_get(const struct optional_fd *optional)
{
	return optional->is_there ? optional->fd : -1;
}

static inline int optional_take(struct optional_fd *optional)
{
	int fd = optional_get(optional);

	optional->is_there = false;
	return fd;
}

/* Closes the one that it had. With -1 it has none. */
static inline void optional_set(struct optional_fd *optional, int fd)
{
	if (optional->is_there)
		close(optional->fd);
	*optional = (struct optional_fd){ fd >= 0, fd };
}
