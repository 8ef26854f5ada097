#include "api/front/mcp/tools.h"

#define READ_MAX (64 * KIB)
/* In base64 that is 5 MB, beyond which models refuse a picture. */
#define PICTURE_MAX 3750000
#define EDITED_MAX (2 * MIB)
#define LISTED_MAX 200

/* Into use->body, with one byte more, which shows whether the file goes on. */
static bool read_up_to(struct tool_use *use, const json_t *arguments, json_int_t most)
{
	json_t *input = json_pick(arguments, NAMES("sandbox", "path", "user", "offset"));

	json_object_set_new(input, "length", json_integer(most + 1));
	return use_ask(use, "readFile", input);
}

/* Of the kinds that models take; or NULL. */
static const char *picture_type(const struct buffer *file)
{
	static const struct {
		const char *type, *start, *at_eight;
	} kinds[] = { { "image/png", "\x89PNG\r\n\x1a\n", "" },
		      { "image/jpeg", "\xff\xd8\xff", "" },
		      { "image/gif", "GIF87a", "" },
		      { "image/gif", "GIF89a", "" },
		      { "image/webp", "RIFF", "WEBPVP8" } };

	for (size_t i = 0; file->len > 8 && i < ARRAY_SIZE(kinds); i++)
		if (text_after(file->data, kinds[i].start) &&
		    text_after(file->data + 8, kinds[i].at_eight))
			return kinds[i].type;
	return NULL;
}

static json_t *read_picture(struct tool_use *use, const json_t *arguments, const char *type)
{
	const struct buffer *file = &use->body;

	if (file->len > READ_MAX && !read_up_to(use, arguments, PICTURE_MAX))
		return NULL;
	if (file->len > PICTURE_MAX)
		return result_of_failure("too_large", "the picture has over 3.75 MB; make a "
						      "smaller copy in the sandbox, and read that");

	json_t *result =
		result_of(json_pack("{ss sI}", "mimeType", type, "bytes", (json_int_t)file->len));

	result_add_picture(result, type, json_base64(file->data, file->len));
	return result;
}

json_t *tool_read_file(struct tool_use *use, json_t *arguments)
{
	uint64_t offset = number_field(arguments, "offset");

	if (!read_up_to(use, arguments, READ_MAX))
		return NULL;
	if (!offset && picture_type(&use->body) && !given(use->value, "text"))
		return read_picture(use, arguments, picture_type(&use->body));

	const char *data = buffer_text(&use->body);
	bool is_cut = use->body.len > READ_MAX;
	size_t len = is_cut ? text_whole_characters(data, READ_MAX) : use->body.len;
	json_t *piece = bytes_to_json(data, len);

	json_object_set_new(piece, "truncated", json_boolean(is_cut));
	if (is_cut)
		json_object_set_new(piece, "nextOffset",
				    json_integer(MIN(offset + len, INT64_MAX)));
	return result_of(piece);
}

json_t *tool_write_file(struct tool_use *use, json_t *arguments)
{
	return use_ask(use, "writeFile", json_incref(arguments))
		       ? result_of(json_pack("{sb}", "done", true))
		       : NULL;
}

/* Gives how many it has replaced. It stops early once edited is too large. */
static size_t replace_all(const struct buffer *file, const char *old, const char *new,
			  struct buffer *edited)
{
	const char *rest = buffer_text(file), *end = rest + file->len, *found;
	size_t old_len = strlen(old), new_len = strlen(new), count = 0;

	for (; edited->len <= EDITED_MAX && (found = memmem(rest, end - rest, old, old_len));
	     count++) {
		buffer_append(edited, rest, found - rest);
		buffer_append(edited, new, new_len);
		rest = found + old_len;
	}
	buffer_append(edited, rest, end - rest);
	return count;
}

json_t *tool_edit_file(struct tool_use *use, json_t *arguments)
{
	autobuffer struct buffer edited = { 0 };

	if (!read_up_to(use, arguments, EDITED_MAX))
		return NULL;

	size_t count = replace_all(&use->body, text_field(arguments, "oldText"),
				   text_field(arguments, "newText"), &edited);

	if (MAX(use->body.len, edited.len) > EDITED_MAX)
		return result_of_failure(
			"too_large",
			"the file has over 2 MiB, or would have; change it with run_command");
	if (!count)
		return result_of_failure("no_match",
					 strstr(buffer_text(&use->body), "\r\n")
						 ? "\"oldText\" is not in the file, whose lines "
						   "end with \\r\\n; copy it exactly"
						 : "\"oldText\" is not in the file; read that "
						   "again, and copy it with its spaces");
	if (count > 1 && !flag_or(arguments, "replaceAll", false))
		return result_of_failure("many_matches",
					 "\"oldText\" is in the file more than once; add the lines "
					 "around it, or set \"replaceAll\"");

	json_t *input = json_pick(arguments, NAMES("sandbox", "path", "user"));

	json_object_set_new(input, "contentBase64", json_base64(buffer_text(&edited), edited.len));
	return use_ask(use, "writeFile", input)
		       ? result_of(json_pack("{sI}", "replaced", (json_int_t)count))
		       : NULL;
}

json_t *tool_list_files(struct tool_use *use, json_t *arguments)
{
	json_object_set_new(arguments, "path", json_string(given_text(arguments, "path") ?: "."));
	json_object_set_new(arguments, "limit", json_integer(LISTED_MAX));

	json_t *page = use_ask(use, "listFiles", json_incref(arguments));

	if (!page)
		return NULL;
	return result_of(
		json_pack("{so sO?}", "entries",
			  pick_from_each(given(page, "entries"), NAMES("name", "type", "size")),
			  "nextCursor", given(page, "nextCursor")));
}
