#include "api/model/json_values.h"

#include "lib/base/clock.h"

json_t *given(const json_t *input, const char *name)
{
	json_t *value = json_object_get(input, name);

	return json_is_null(value) ? NULL : value;
}

const char *given_text(const json_t *input, const char *name)
{
	return json_string_value(json_object_get(input, name));
}

uint64_t number_or(const json_t *input, const char *name, uint64_t fallback)
{
	json_t *value = json_object_get(input, name);

	return json_is_integer(value) ? (uint64_t)json_integer_value(value) : fallback;
}

bool flag_or(const json_t *input, const char *name, bool fallback)
{
	json_t *value = json_object_get(input, name);

	return json_is_boolean(value) ? json_is_true(value) : fallback;
}

json_t *json_from_time(uint64_t wall_ns)
{
	char text[CLOCK_TEXT_SIZE];

	clock_format(wall_ns, text);
	return wall_ns ? json_string(text) : json_null();
}

json_t *json_from_count(uint64_t number)
{
	return number ? json_integer(number) : json_null();
}

json_t *json_base64(const void *data, size_t len)
{
	autobuffer struct buffer text = { 0 };

	base64_encode(&text, data, len);
	return json_stringn_nocheck(buffer_text(&text), text.len);
}

static int append(const char *text, size_t len, void *line)
{
	buffer_append(line, text, len);
	return 0;
}

struct buffer json_to_line(json_t *value)
{
	struct buffer line = { 0 };

	json_dump_callback(value, append, &line, JSON_COMPACT | JSON_REAL_PRECISION(15));
	json_decref(value);
	buffer_append(&line, "\n", 1);
	return line;
}

bool bytes_from_json(const json_t *value, struct buffer *bytes)
{
	const char *encoded = json_string_value(json_object_get(value, "base64"));

	if (!json_is_string(value))
		return encoded && json_object_size(value) == 1 &&
		       base64_decode(bytes, encoded, strlen(encoded));
	buffer_append(bytes, json_string_value(value), json_string_length(value));
	return true;
}

void bytes_into_json(json_t *object, const char *key, struct wire_field bytes)
{
	json_t *text = bytes.data ? json_from_bytes(bytes.data, bytes.len) : json_null();
	autofree char *exact_key = xasprintf("%sBase64", key);

	/* Each byte that is replaced becomes three. */
	if (json_string_length(text) != bytes.len)
		json_object_set_new(object, exact_key, json_base64(bytes.data, bytes.len));
	json_object_set_new(object, key, text);
}

json_t *bytes_to_json(const char *data, size_t len)
{
	json_t *text = memchr(data, '\0', len) ? NULL : json_stringn(data, len);

	return json_pack("{so}", text ? "text" : "base64", text ?: json_base64(data, len));
}

json_t *json_from_bounded(const char *text, size_t len)
{
	size_t count = 0;

	for (size_t i = 0; i < len; i++)
		count += text[i] == ',' || text[i] == '[' || text[i] == '{';
	return count > 1000000 ? NULL : json_from_any(text, len, NULL);
}
