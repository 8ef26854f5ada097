#pragma once

#include "lib/base/fields.h"
#include "lib/proto/wire.h"

/* How a command ended, or NULL if the frame makes no sense. */
json_t *command_exit_to_json(const struct wire_frame *frame);
