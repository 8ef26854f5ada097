/*
 * From a source of any kind to an ext4 file. Layers are read twice: once to build the tree and
 * learn the disk's size, and once for the contents of the files that are left in it.
 */
#pragma once

#include "api/programs/image/base/options.h"
#include "api/programs/image/base/report.h"

struct unpack_files {
	int source;
	int result;
	int scratch; /* -1 if there is none, which only a compressed source minds */
};

/* Gives the result's description, or NULL. */
json_t *unpack(const struct unpack_files *files, const struct options *options,
	       struct report *report, struct error *err);
