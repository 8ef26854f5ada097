/* The API's values in JSON. */
#pragma once

#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/proto/wire.h"

/* For an input that fits its schema, where null counts as absent. The first two then give NULL. */
json_t *given(const json_t *input, const char *name);
const char *given_text(const json_t *input, const char *name);
uint64_t number_or(const json_t *input, const char *name, uint64_t fallback);
bool flag_or(const json_t *input, const char *name, bool fallback);

#define copy_text(array, text) snprintf(array, sizeof(array), "%s", text)

/* Over an array of strings. It cannot be left with break. */
#define for_each_text(name, array)                                                             \
	for (size_t at_##name = 0; at_##name < json_array_size(array); at_##name++)            \
		for (const char *(name) = json_string_value(json_array_get(array, at_##name)); \
		     (name); (name) = NULL)

/* These two give null for 0. */
json_t *json_from_time(uint64_t wall_ns);
json_t *json_from_count(uint64_t number);
json_t *json_base64(const void *data, size_t len);
/* Takes value over. It ends with a newline. */
struct buffer json_to_line(json_t *value);

/* As json_from_any, but NULL for over a million commas and opening brackets, in strings or not. */
json_t *json_from_bounded(const char *text, size_t len);

/* Arguments and file names are bytes, and JSON holds only Unicode. */

/* From a string, or {"base64": ...}. */
bool bytes_from_json(const json_t *value, struct buffer *bytes);
/* Sets key to the nearest text and, only if that is not exact, KEYBase64 to the bytes. */
void bytes_into_json(json_t *object, const char *key, struct wire_field bytes);
/* {"text": ...} for UTF-8 with no NUL, and otherwise {"base64": ...}. */
json_t *bytes_to_json(const char *data, size_t len);
