/* Output of which only so much is kept: its start, and its end, where an error usually is. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* All zeroes is an empty one. */
struct ends {
	struct buffer head, tail;
	uint64_t left_out;
};

/* max is for both ends together, and is the same in every call. */
void ends_append(struct ends *ends, size_t max, const char *data, size_t len);
/* Text is cut between characters, and gets a line that says how much is missing. */
struct buffer ends_join(const struct ends *ends, bool is_text);
void ends_free(struct ends *ends);
