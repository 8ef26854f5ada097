/* Results of tools/call. */
#pragma once

#include "api/model/json_values.h"

/* The most of one output that a model is given. */
#define TOOL_OUTPUT_MAX (32 * KIB)

/* These two take value over. The first gives NULL for NULL; text is value's JSON, or NULL. */
json_t *result_of(json_t *value);
json_t *result_with_text(json_t *value, const char *text, bool is_error);
json_t *result_of_failure(const char *code, const char *message);
/* Takes base64 over. */
void result_add_picture(json_t *result, const char *media_type, json_t *base64);
/* A new array with only these fields of each item, since the rest would fill a model's context. */
json_t *pick_from_each(const json_t *items, const char *const names[]);
