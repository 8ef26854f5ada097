/* Finding the name that a mistyped word was meant to be. */
#pragma once

#include <stddef.h>

struct nearest {
	const char *typed;
	const char *name; /* NULL while none is near enough */
	size_t distance;
};

void nearest_consider(struct nearest *nearest, const char *name);
/* " (did you mean PREFIXname?)", or "". The caller frees it. */
char *nearest_question(const struct nearest *nearest, const char *prefix);
