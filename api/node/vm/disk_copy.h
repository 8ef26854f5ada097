/*
 * A copy of a running guest's disk. A reflink takes longer the more pieces the file is in, so most
 * of it is made before the pause, and each later round takes only what the guest has changed since.
 */
#pragma once

#include "api/node/node.h"

struct disk_copy {
	const struct machine *machine;
	int source, folder; /* they stay the caller's */
	int fd;		    /* -1 until there is a copy whose changes the monitor follows */
};

static inline void disk_copy_close(struct disk_copy *copy)
{
	close_fd(&copy->fd);
}

/* While the guest runs. */
int disk_copy_advance(struct disk_copy *copy, struct error *err);
/* While it is paused. */
int disk_copy_finish(struct disk_copy *copy, struct error *err);
