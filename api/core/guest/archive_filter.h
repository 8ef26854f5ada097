/*
 * A guest's archive, checked and written afresh, so that even a naive tar is safe with it in an
 * empty directory. Names must ascend, each below a directory of the archive. Then none comes twice
 * and none lies behind a link, and only the previous name need be remembered to know it.
 */
#pragma once

#include "lib/archive/tar.h"
#include "lib/base/fdio.h"

struct archive_filter {
	struct tar_reader reader; /* feed it with tar_read */
	struct buffer out;
	/* A hard link's target cannot be checked like that, so the client must ask for them. */
	bool allows_hard_links;
	bool has_top, in_file;
	struct buffer previous;
	bool previous_is_directory;
	uint64_t file_size;
};

void archive_filter_init(struct archive_filter *filter, bool allows_hard_links);
void archive_filter_free(struct archive_filter *filter);
