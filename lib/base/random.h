#pragma once

#include <stddef.h>

/* From the kernel's generator. Without one nothing is safe, so a failure aborts. */
void random_bytes(void *data, size_t len);
/* digits hexadecimal digits and a NUL. */
void random_hex(char *text, size_t digits);
