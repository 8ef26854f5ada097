#pragma once

#include "lib/base/fields.h"
#include "lib/proto/wire.h"

/* From the fields "columns" and "rows" into a frame. */
static inline void terminal_size_put(struct fields *f, struct buffer *frame)
{
	wire_put_number(frame, WIRE_TAG_COLUMNS, fields_number(f, "columns", 1, UINT16_MAX, 80));
	wire_put_number(frame, WIRE_TAG_ROWS, fields_number(f, "rows", 1, UINT16_MAX, 24));
}
