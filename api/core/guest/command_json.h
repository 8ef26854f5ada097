#pragma once

#include "api/model/json_values.h"

/* How a command ended, or NULL if the frame makes no sense. */
json_t *command_exit_to_json(const struct wire_frame *frame);

/* From the fields "columns" and "rows" into a frame. */
static inline void terminal_size_put(const json_t *size, struct buffer *frame)
{
	wire_put_number(frame, WIRE_TAG_COLUMNS, number_or(size, "columns", 80));
	wire_put_number(frame, WIRE_TAG_ROWS, number_or(size, "rows", 24));
}
