#include "guest-agent/scrub/scrub_choices.h"

#include <libgen.h>
#include <search.h>
#include <sys/stat.h>

#include "guest-agent/scrub/scrub_rules.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* tsearch trees. The walks pass no context. */
static void *left_out, *kept;
static bool follows_rules;

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

bool scrub_choices_leave_out(const char *path)
{
	return tfind(path, &left_out, compare) || (follows_rules && scrub_rules_leave_out(path));
}

bool scrub_choices_keep(const char *path)
{
	return tfind(path, &kept, compare);
}

/* The path by which a walk comes to it. A link at its end is meant itself. */
static char *resolve(struct wire_field given, struct error *err)
{
	autofree char *for_parent = xstrndup(given.data, given.len),
		      *for_leaf = xstrdup(for_parent);
	autofree char *parent = realpath(dirname(for_parent), NULL);
	const char *leaf = basename(for_leaf);
	char *path =
		parent ? xasprintf("%s/%s", text_equal(parent, "/") ? "" : parent, leaf) : NULL;
	int shown = MIN(given.len, 300);
	struct stat st;

	if (text_equal(leaf, "/") || text_equal(leaf, ".") || text_equal(leaf, ".."))
		error_set(err, 0, "%.*s does not end in the name of a file or a folder", shown,
			  given.data);
	else if (!path || lstat(path, &st) < 0)
		error_set(err, 0, "the disk has no %.*s; check the spelling", shown, given.data);
	else
		return path;
	free(path);
	return NULL;
}

static int require_copied(const char *path, struct error *err)
{
	autofree char *above = xstrdup(path);

	for (; *above; *strrchr(above, '/') = '\0')
		if (scrub_choices_leave_out(above))
			return error_set(
				err, 0,
				"%.300s cannot be kept, because %.300s is left out; copy it "
				"to another path, and save a new snapshot",
				path, above);
	return 0;
}

int scrub_choices_read(const struct wire_frame *request, struct error *err)
{
	struct wire_field given;
	char *path;

	follows_rules = request->type == WIRE_SCRUB;
	for (size_t cursor = 0; wire_next(request, WIRE_TAG_LEAVE_OUT, &cursor, &given);) {
		if (!(path = resolve(given, err)))
			return -1;
		tsearch(path, &left_out, compare);
	}
	for (size_t cursor = 0; wire_next(request, WIRE_TAG_KEEP, &cursor, &given);) {
		if (!(path = resolve(given, err)))
			return -1;
		tsearch(path, &kept, compare);
		if (require_copied(path, err) < 0)
			return -1;
	}
	return 0;
}
