/* Sends this node's folders to the bucket, as soon as nothing changes them. */
#pragma once

#include "api/core/core.h"

/* The chore. */
void uploads_begin(struct core *core);
/* Whether a sandbox in this node's memory has it. */
bool uploads_volume_is_used(struct core *core, const char *id, bool only_for_writing);
