#include "api/http/query.h"

#include <ctype.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

/* A '%' that starts no escape stands for itself, as in browsers. */
void query_decode(const char *text, struct buffer *bytes)
{
	for (; *text; text++) {
		char byte = *text == '+' ? ' ' : *text;

		if (byte == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
			byte = strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		}
		buffer_append(bytes, &byte, 1);
	}
}

static json_t *value_to_json(const char *encoded)
{
	autobuffer struct buffer bytes = { 0 };
	uint64_t number;

	if (text_to_number(encoded, INT64_MAX, &number))
		return json_integer(number);
	if (text_equal(encoded, "true") || text_equal(encoded, "false"))
		return json_boolean(*encoded == 't');
	query_decode(encoded, &bytes);
	return json_from_bytes(buffer_text(&bytes), bytes.len);
}

json_t *query_to_json(const char *target)
{
	autofree char *copy = xstrdup(strchr(target, '?') ?: "?");
	json_t *query = json_object();

	for (char *rest = copy + 1, *value; (value = strsep(&rest, "&"));) {
		const char *name = strsep(&value, "=");

		if (*name)
			json_object_set_new_nocheck(query, name, value_to_json(value ?: ""));
	}
	return query;
}

json_t *query_texts(const char *target, const char *name)
{
	autofree char *copy = xstrdup(strchr(target, '?') ?: "?");
	json_t *texts = json_array();

	for (char *rest = copy + 1, *pair; (pair = strsep(&rest, "&"));) {
		autobuffer struct buffer bytes = { 0 };

		if (!text_equal(strsep(&pair, "="), name))
			continue;
		query_decode(pair ?: "", &bytes);
		json_array_append_new(texts, json_from_bytes(buffer_text(&bytes), bytes.len));
	}
	return texts;
}

bool query_bytes(const char *target, const char *name, struct buffer *value)
{
	autofree char *copy = xstrdup(strchr(target, '?') ?: "?");
	const char *found = NULL;

	for (char *rest = copy + 1, *pair; (pair = strsep(&rest, "&"));)
		if (text_equal(strsep(&pair, "="), name))
			found = pair ?: "";
	query_decode(found ?: "", value);
	return found;
}
