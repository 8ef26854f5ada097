/*
 * Whether a file is as a package brought it. dpkg, apk, rpm and pip each keep their files' digests
 * as text, so it is enough to find the file's digest among those.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* All zeroes has none. */
struct package_files {
	struct buffer digests;
	bool is_sorted;
};

/* Takes the digests from the file at path, if that is one of a package manager's lists. */
void package_files_learn(struct package_files *files, const char *path);
bool package_files_have(struct package_files *files, const char *path);
void package_files_free(struct package_files *files);
