/* What sbx doctor found: a line for each check, printed as it is made, or all as JSON at the end.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/macros.h"

enum verdict {
	FINE,
	NOTE,
	PROBLEM
};

struct report {
	json_t *checks; /* NULL for text */
	bool has_problem;
};

void report_add(struct report *report, const char *name, enum verdict verdict, const char *format,
		...) printf_like(4, 5);

/* Boots one sandbox and restores another through the daemon, and runs a command in each. */
void self_test(struct report *report);
