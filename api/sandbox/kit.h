/* What sandboxes boot from. The files stay open, so a rebuild cannot change them under a daemon. */
#pragma once

#include "lib/error.h"

struct kit {
	int kernel_fd, initramfs_fd, base_image_fd;
	char *id; /* changes with the contents */
	char *kernel_version;
};

int kit_open(struct kit *kit, struct error *err);
