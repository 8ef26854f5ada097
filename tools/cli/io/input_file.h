#pragma once

#include "lib/base/fields.h"

/* Sets the field to the text of a file, or for "-" of standard input, less a byte order mark. */
int input_file_into(json_t *object, const char *field, const char *path, size_t limit,
		    struct error *err);
