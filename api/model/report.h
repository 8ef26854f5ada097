/* What every inspection's result has, in the daemon and in sbx-inspect. */
#pragma once

#include <jansson.h>

#include "lib/base/macros.h"

enum outcome {
	POSITIVE,
	NEGATIVE,
	PROBE_FAILED,
};

/* kind is the last part of its route. It has the time, the place and the limits, or is NULL. */
json_t *report_new(const char *kind, const char *observed_from);
/* Gives 0. */
int report_conclude(json_t *report, enum outcome outcome, const char *format, ...)
	printf_like(3, 4);
/* Takes value over, and leaves the field out for NULL. */
void report_add(json_t *report, const char *name, json_t *value);
