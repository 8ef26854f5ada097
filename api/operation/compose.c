#include "api/operation/compose.h"

#include <ctype.h>

#include "api/operation/schema.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static void put_escaped(struct buffer *target, const json_t *value)
{
	autofree char *dumped = json_dumps(value, JSON_ENCODE_ANY);

	for (const char *at = json_string_value(value) ?: dumped; *at; at++)
		if (isalnum((uint8_t)*at) || strchr("-_.", *at))
			buffer_append(target, at, 1);
		else
			buffer_printf(target, "%%%02X", (uint8_t)*at);
}

/* This and the next take what they use out of fields. */
static int put_path(struct buffer *target, const char *path, json_t *fields, struct error *err)
{
	for (const char *open; (open = strchr(path, '{')); path = strchr(open, '}') + 1) {
		autofree char *name = xstrndup(open + 1, strcspn(open + 1, "}"));

		buffer_append(target, path, open - path);

		size_t start = target->len;

		put_escaped(target, json_object_get(fields, name));
		if (target->len == start)
			return error_set(err, 0, "\"%s\" must not be empty", name);
		json_object_del(fields, name);
	}
	buffer_printf(target, "%s", path);
	return 0;
}

static void put_query(struct buffer *target, const json_t *names, json_t *fields)
{
	char separator = '?';

	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));
		json_t *value = json_object_get(fields, name);

		if (value && !json_is_null(value)) {
			buffer_printf(target, "%c%s=", separator, name);
			put_escaped(target, value);
			separator = '&';
		}
		json_object_del(fields, name);
	}
}

static int put_body(struct buffer *body, const char *kind, const json_t *fields, struct error *err)
{
	const char *text = text_field(fields, "content"),
		   *encoded = text_field(fields, "contentBase64");

	if (text_equal(kind, "json")) {
		autofree char *dumped = json_dumps(fields, JSON_COMPACT);

		buffer_printf(body, "%s", dumped);
		return 0;
	}
	if (*text && *encoded)
		return error_set(err, 0, "give \"content\" or \"contentBase64\", and not both");
	buffer_append(body, text, strlen(text));
	return base64_decode(body, encoded, strlen(encoded))
		       ? 0
		       : error_set(err, 0, "\"contentBase64\" must be base64");
}

int compose_request(json_t *operation, json_t *input, struct buffer *request, struct error *err)
{
	autobuffer struct buffer target = { 0 }, body = { 0 };
	autojson json_t *fields = json_copy(input);

	if (schema_check(json_object_get(operation, "input"), input, err) < 0 ||
	    put_path(&target, text_field(operation, "path"), fields, err) < 0)
		return -1;
	put_query(&target, json_object_get(operation, "inQuery"), fields);
	if (put_body(&body, text_field(operation, "body"), fields, err) < 0)
		return -1;
	buffer_printf(request, "%s %s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n",
		      text_field(operation, "method"), target.data, body.len);
	buffer_append(request, buffer_text(&body), body.len);
	return 0;
}
