/* Errors gather context on their way up and are printed once, at the top. */
#pragma once

#include "lib/base/macros.h"

struct error {
	int code; /* an errno value, or 0 */
	char text[1024];
};

void error_format(struct error *err, int code, const char *format, ...) printf_like(3, 4);
void error_format_prefix(struct error *err, const char *format, ...) printf_like(2, 3);
void error_format_remedy(struct error *err, const char *format, ...) printf_like(2, 3);

static inline int error_result(void)
{
	return -1;
}

/* All three give -1. They are macros so that compilers and analysers can see that. */

/* "text", or "text: what code means" where code is not 0. */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_result())
/* "context: earlier text" */
#define error_prefix(err, ...) (error_format_prefix(err, __VA_ARGS__), error_result())
/* "earlier text; remedy" */
#define error_remedy(err, ...) (error_format_remedy(err, __VA_ARGS__), error_result())
