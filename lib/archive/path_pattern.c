#include "lib/archive/path_pattern.h"

#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static const char *next_part(const char *path)
{
	path += strcspn(path, "/");
	return path + strspn(path, "/");
}

static bool is_any_depth(const char *pattern)
{
	return text_after(pattern, "**") && strcspn(pattern, "/") == 2;
}

static bool parts_match(const char *pattern, const char *path)
{
	autofree char *wanted = xstrndup(pattern, strcspn(pattern, "/"));
	autofree char *name = xstrndup(path, strcspn(path, "/"));

	return fnmatch(wanted, name, 0) == 0;
}

/* Only the latest two stars need another try, so the time is at most the product of the lengths. */
bool path_pattern_matches(const char *pattern, const char *path)
{
	const char *after_stars = NULL, *tried_from = NULL;

	while (*path) {
		if (is_any_depth(pattern)) {
			after_stars = pattern = next_part(pattern);
			tried_from = path;
		} else if (*pattern && parts_match(pattern, path)) {
			pattern = next_part(pattern);
			path = next_part(path);
		} else if (after_stars) {
			pattern = after_stars;
			path = tried_from = next_part(tried_from);
		} else {
			return false;
		}
	}
	return !*pattern;
}

bool path_pattern_excludes(const char *pattern, const char *path, bool is_folder)
{
	const char *last_slash = strrchr(path, '/');

	if (!*pattern || (pattern[strlen(pattern) - 1] == '/' && !is_folder))
		return false;
	if (!*next_part(pattern))
		return parts_match(pattern, last_slash ? last_slash + 1 : path);
	return path_pattern_matches(text_after(pattern, "./") ?: pattern + (*pattern == '/'), path);
}
