#pragma once

#include "lib/fields.h"
#include "lib/wire.h"

/* How a command ended, or NULL if the frame makes no sense. */
json_t *command_exit_to_json(const struct wire_frame *frame);
