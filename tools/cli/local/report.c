#include "tools/cli/local/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/fields.h"

void report_add(struct report *report, const char *name, enum verdict verdict, const char *format,
		...)
{
	static const char *const verdicts[] = {
		[FINE] = "ok", [NOTE] = "note", [PROBLEM] = "problem"
	};
	char detail[1200];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	report->has_problem |= verdict == PROBLEM;
	if (report->checks)
		json_array_append_new(report->checks, json_pack("{ss ss so}", "name", name,
								"status", verdicts[verdict],
								"detail", json_from_text(detail)));
	else
		printf("%-8s %-15s %s\n", verdicts[verdict], name, detail);
	fflush(stdout);
}
