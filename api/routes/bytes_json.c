#include "api/routes/bytes_json.h"

#include "api/http/answer.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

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
