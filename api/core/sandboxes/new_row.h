/* From what a call asks for to a new sandbox's row. Each answers if it gives false. */
#pragma once

#include "api/core/call.h"

#define SHARE_PREFIX KEY_PREFIX "share_"

/* options is a NewSandbox, or NULL. row must be freed either way. */
bool new_row_read(struct call *call, const json_t *options, struct sandbox_row *row);
/* For a copy, which keeps the fixed part of the spec. */
bool new_row_read_copy(struct call *call, const json_t *options,
		       const struct sandbox_spec *original, struct sandbox_row *row);

/* As image_rows_find, but it knows the built-in image too. */
int image_find(struct core *core, int64_t account, const char *name, struct image_row *row,
	       struct error *err);
/* After spec_read_network or spec_read: refuses entries of "allow" that could open nothing. */
int policy_check_against_node(struct call *call, const json_t *input,
			      const struct sandbox_spec *spec, struct error *err);
