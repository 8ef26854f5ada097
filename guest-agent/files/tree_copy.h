/* As cp -a, between trees that nothing else is using. Only for a child, and only once. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* Into an empty directory. is_left_out gets each path from the tree's top, with its first '/'. */
int tree_copy(const char *from, const char *to, bool (*is_left_out)(const char *path),
	      struct error *err);
