/* Text that a guest chose, made safe for a terminal or a one-line message. */
#pragma once

#include <stddef.h>

/* A copy for the caller to free, with \xNN for control characters and bytes that are not UTF-8. */
char *printable_bytes(const char *data, size_t len);
char *printable_text(const char *text);
/* As printable_bytes, but tabs and line ends stay. */
char *printable_lines(const char *data, size_t len);
