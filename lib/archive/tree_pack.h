/* A directory's tree as a tar stream: depth first, each directory in the order of its bytes. */
#pragma once

#include <dirent.h>
#include <stdbool.h>

#include "lib/base/error.h"

struct tree_pack_options {
	int (*write)(void *context, const char *data, size_t len, struct error *err);
	/* Of a socket, a FIFO or a device, which is left out. May be NULL. */
	void (*on_skipped)(const char *name);
	void *context;
	bool hard_links; /* otherwise each name of a file carries its bytes */
};

/* No link is followed but one at path itself. */
int tree_pack(const char *path, const struct tree_pack_options *options, struct error *err);

/* A directory's entries in that order, without "." and "..". As scandir otherwise. */
int tree_list(int dir_fd, struct dirent ***entries);
void tree_list_free(struct dirent **entries, int count);
/* Whether this is in /proc, /sys or the like, whose files are the kernel's answers. */
bool tree_is_virtual(int fd);
