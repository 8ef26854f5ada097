#include "api/front/mcp/results.h"

/* Clients that know no structured content read the text. */
json_t *result_with_text(json_t *value, const char *text, bool is_error)
{
	autofree char *dumped = text ? NULL : json_dumps(value, JSON_COMPACT);

	return json_pack("{s[{ss so}] so sb}", "content", "type", "text", "text",
			 json_from_text(text ?: dumped), "structuredContent", value, "isError",
			 is_error);
}

json_t *result_of(json_t *value)
{
	return value ? result_with_text(value, NULL, false) : NULL;
}

json_t *result_of_failure(const char *code, const char *message)
{
	return result_with_text(
		json_pack("{s{ss so}}", "error", "code", code, "message", json_from_text(message)),
		NULL, true);
}

void result_add_picture(json_t *result, const char *media_type, json_t *base64)
{
	json_array_append_new(
		given(result, "content"),
		json_pack("{ss so ss}", "type", "image", "data", base64, "mimeType", media_type));
}

json_t *pick_from_each(const json_t *items, const char *const names[])
{
	json_t *all = json_array(), *item;
	size_t i;

	json_array_foreach(items, i, item)
		json_array_append_new(all, json_pick(item, names));
	return all;
}
