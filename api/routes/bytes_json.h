/* Arguments and file names are bytes, and JSON holds only Unicode. */
#pragma once

#include "lib/base/fields.h"
#include "lib/proto/wire.h"

/* From a string, or {"base64": ...}. */
bool bytes_from_json(const json_t *value, struct buffer *bytes);
/* Sets key to the nearest text and, only if that is not exact, KEYBase64 to the bytes. */
void bytes_into_json(json_t *object, const char *key, struct wire_field bytes);
/* {"text": ...} for UTF-8 with no NUL, and otherwise {"base64": ...}. */
json_t *bytes_to_json(const char *data, size_t len);
