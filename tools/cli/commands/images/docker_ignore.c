#include "tools/cli/commands/images/docker_ignore.h"

#include "lib/archive/path_pattern.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

/* Without empty parts and ".", and with each ".." taken back. */
static void put_cleaned(struct buffer *out, char *pattern)
{
	autojson json_t *parts = json_array();

	for (char *part; (part = strsep(&pattern, "/"));) {
		if (text_equal(part, ".."))
			json_array_remove(parts, json_array_size(parts) - 1);
		else if (*part && !text_equal(part, "."))
			json_array_append_new(parts, json_string(part));
	}
	for (size_t i = 0; i < json_array_size(parts); i++) {
		const char *part = json_string_value(json_array_get(parts, i));

		/* As in "**.pyc", which reaches into folders. */
		buffer_printf(out, "%s%s%s", i ? "/" : "",
			      text_after(part, "**") && part[2] ? "**/" : "", part);
	}
}

json_t *docker_ignore_parse(const char *text)
{
	autofree char *copy = xstrdup(text);
	json_t *patterns = json_array();

	for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
		autobuffer struct buffer pattern = { 0 };
		bool is_comment = *line == '#';

		line = text_trimmed(line);
		buffer_append(&pattern, "!", *line == '!');
		put_cleaned(&pattern, text_trimmed(line + (*line == '!')));
		if (!is_comment && pattern.len > (*line == '!'))
			json_array_append_new(patterns, json_string(pattern.data));
	}
	return patterns;
}

static bool matches_it_or_above(const char *pattern, const char *name)
{
	for (size_t len = 0; len == 0 || name[len - 1]; len++) {
		len += strcspn(name + len, "/");

		autofree char *start = xstrndup(name, len);

		if (path_pattern_matches(pattern, start))
			return true;
	}
	return false;
}

static bool may_match_below(const char *pattern, const char *folder)
{
	size_t len = 0;

	for (const char *part = folder; part; part = strchr(part + 1, '/'))
		len += !!pattern[len] + strcspn(pattern + len + !!pattern[len], "/");

	autofree char *start = xstrndup(pattern, len);

	return strstr(start, "**") || (pattern[len] && path_pattern_matches(start, folder));
}

bool docker_ignore_leaves_out(void *patterns, const char *name, bool is_folder)
{
	bool is_left_out = false;

	for (size_t i = 0; i < json_array_size(patterns); i++) {
		const char *line = json_string_value(json_array_get(patterns, i)),
			   *exception = text_after(line, "!");

		if (matches_it_or_above(exception ?: line, name) ||
		    (exception && is_folder && may_match_below(exception, name)))
			is_left_out = !exception;
	}
	return is_left_out;
}
