/* A directory's tree as a tar stream: depth first, each directory in the order of its bytes. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "lib/base/error.h"

struct tree_pack_options {
	int (*write)(void *context, const char *data, size_t len, struct error *err);
	/* Of a socket, a FIFO or a device, which is left out. May be NULL. */
	void (*on_skipped)(const char *name);
	void *context;
	bool hard_links; /* otherwise each name of a file carries its bytes */
	/* With all that is below it. May be NULL. */
	bool (*is_left_out)(void *context, const char *name, bool is_folder);
};

/* No link is followed but one at path itself. */
int tree_pack(const char *path, const struct tree_pack_options *options, struct error *err);

/* In the same order, without the top. visit gives 1 to enter a directory, 0 not to, or -1. */
typedef int tree_visitor(void *context, int dir_fd, const char *leaf, const char *name,
			 const struct stat *st, struct error *err);
int tree_walk(const char *path, tree_visitor *visit, void *context, struct error *err);

/* A directory's entries in that order, without "." and "..". As scandir otherwise. */
int tree_list(int dir_fd, struct dirent ***entries);
void tree_list_free(struct dirent **entries, int count);
/* Whether this is in /proc, /sys or the like, whose files are the kernel's answers. */
bool tree_is_virtual(int fd);
