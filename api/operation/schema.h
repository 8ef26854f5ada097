/* The part of JSON Schema that api/openapi.yaml uses. As in the API, null counts as absent. */
#pragma once

#include "lib/base/fields.h"

/* The error names the field, and never quotes a value. It goes no deeper than the schema does. */
int schema_check(json_t *schema, json_t *value, struct error *err);
