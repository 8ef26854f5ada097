/* The user's own terminal, while a command's terminal stands in for it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

/* As the API takes it. With no terminal here, that is 80 by 24. */
json_t *terminal_size(void);
/* Passes every key on, Ctrl-C too. False if standard input is no terminal. */
bool terminal_make_raw(void);
/* Any thread may call it, and more than once. */
void terminal_restore(void);

/* ssh's escape: at the start of a line, "~." disconnects and "~~" is one "~". */
struct escape_filter {
	bool mid_line, holds_tilde;
};

/* Appends the keys that are for the command. False if the user asked to disconnect. */
bool terminal_filter_keys(struct escape_filter *filter, const char *keys, size_t len,
			  struct buffer *out);
