/* From an operation and its input to an HTTP request. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/fields.h"

/*
 * Checks the input against the operation's schema first. The method and the path are the catalog's,
 * and what the input adds to the path is escaped, so it cannot lead to another route.
 */
int compose_request(json_t *operation, json_t *input, struct buffer *request, struct error *err);
