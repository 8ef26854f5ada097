/* What git ignores in a folder, which need not be in a repository. git itself is asked. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Each adds paths from the folder to a set, which is an object. All below such a path is ignored
 * too. */

/* Those that are there. */
int git_ignore_list(const char *folder, json_t *ignored, struct error *err);
/* Those of these, which need not be. Each ends in a NUL, and a folder's in a slash before that. */
int git_ignore_check(const char *folder, const struct buffer *paths, json_t *ignored,
		     struct error *err);
