/* An agent's ITEM about a file. */
#pragma once

#include <jansson.h>

#include "api/core/call.h"
#include "lib/proto/wire.h"

/* Whether it is relative, and has no empty, "." or ".." part. Clients join it to paths of their
 * own. */
bool file_entry_is_below(struct wire_field path);
/* As the API's FileEntry, or NULL if it makes no sense. The caller judges its name. */
json_t *file_entry_to_json(const struct call *call, const struct wire_frame *item);
