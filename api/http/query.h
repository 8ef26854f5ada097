/* A URL's query, with %XX and '+' decoded. Of a name that is repeated, the last counts. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

/* An object, whose values are numbers and booleans where they look like those. */
json_t *query_to_json(const char *target);
/* One value exactly, for a name that may be "007" or not UTF-8. False if there is none. */
bool query_bytes(const char *target, const char *name, struct buffer *value);
/* Every value of a name, as an array of strings. */
json_t *query_texts(const char *target, const char *name);
/* Appends what a part of a URL stands for. */
void query_decode(const char *text, struct buffer *bytes);
