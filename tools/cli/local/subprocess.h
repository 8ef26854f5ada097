#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

enum subprocess_errors {
	HIDE_ERRORS,
	SHOW_ERRORS
};

/* Runs a program from PATH to its end. Our standard input and output are not for it. */
bool subprocess_succeeds(char *const argv[], enum subprocess_errors errors);
/* Appends what a program from PATH prints for this input. Gives its exit status, or -1. */
int subprocess_filter(char *const argv[], const char *input, size_t len,
		      enum subprocess_errors errors, struct buffer *output);
