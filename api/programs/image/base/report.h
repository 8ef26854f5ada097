/* The lines of JSON that tell the caller how the work is going. */
#pragma once

#include "lib/base/fields.h"

struct report {
	int fd; /* -1 for silence */
	uint64_t quiet_until_ns;
	char step[96];
};

/* Names the work that report_progress measures from now on. */
void report_step(struct report *report, const char *format, ...) printf_like(2, 3);
/* Cheap to call often: it writes a few lines a second at most. */
void report_progress(struct report *report, uint64_t done, uint64_t total);
/* Takes fields over. */
int report_line(const struct report *report, json_t *fields);
