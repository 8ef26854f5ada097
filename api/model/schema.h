/*
 * The one check of every request: the part of JSON Schema that api/openapi.yaml uses. As in the
 * API, null counts as absent. The file adds three keywords:
 *
 *   x-maxBytes  as maxLength, in bytes
 *   x-not       a pattern that a string must not match
 *   x-rule      what a pattern or a oneOf asks for, in the words that follow "must" in an error
 */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* The error names the field, and never quotes a value. Any thread may call it. */
int schema_check(json_t *schema, json_t *value, struct error *err);
