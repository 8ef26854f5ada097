/* Locals that release themselves when their scope ends. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Keeps errno, so that a function can return a failure through its own clean-up. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}

#define autoclose __attribute__((cleanup(close_fd)))
#define autofree __attribute__((cleanup(free_pointee)))

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
