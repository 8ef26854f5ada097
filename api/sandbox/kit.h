/* What sandboxes boot from. The files stay open, so a rebuild cannot change them under a daemon. */
#pragma once

#include "lib/base/error.h"

struct kit {
	int kernel_fd, initramfs_fd, modules_fd, base_image_fd;
	uint64_t base_image_bytes;
	char *id; /* changes with the contents */
	char *kernel_version;
};

int kit_open(struct kit *kit, struct error *err);
/* Links the drive of modules into a folder: a saved guest needs that very file for good. */
int kit_link_modules(const struct kit *kit, int folder, struct error *err);
/* Removes the pool's copies of other kits' files. */
void kit_remove_outdated(const struct kit *kit);
