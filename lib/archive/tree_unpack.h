/*
 * Writes a tar stream into a directory, and never outside it, whatever the stream holds:
 *
 * - Names are walked a part at a time from the top, and no symbolic link is followed.
 * - Every entry is made afresh and renamed into place, so nothing is written through a link, hard
 *   or symbolic, and no file or directory that was there has its mode changed.
 * - Devices and FIFOs are left out, and so are owners and the set-ID bits.
 */
#pragma once

#include "lib/archive/staged_file.h"
#include "lib/archive/tar.h"

struct tree_unpacker {
	struct tar_reader reader; /* feed it with tar_read */
	/* May be set once it is open. It is asked before each write to a file. */
	int (*admit)(void *context, int fd, size_t len, struct error *err);
	void *context;
	const char *top;
	int top_fd;
	bool made_top;

	/* The directory of the latest entry, since the next is mostly in it too. */
	char *parent;
	int parent_fd;
	struct staged_file file;
	struct tar_entry file_entry;
	char *file_name;
	/* Those that were made and are still being filled, innermost first. */
	struct new_directory *new_directories;
};

/* Makes top if it is missing. It must be closed even if this fails. */
int tree_unpacker_open(struct tree_unpacker *unpacker, const char *top, struct error *err);
/* After the last byte. */
int tree_unpacker_finish(struct tree_unpacker *unpacker, struct error *err);
void tree_unpacker_close(struct tree_unpacker *unpacker);
