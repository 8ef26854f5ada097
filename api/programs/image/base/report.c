#include "api/programs/image/base/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define PROGRESS_INTERVAL_MS 400

void report_step(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(report->step, sizeof(report->step), format, args);
	va_end(args);
}

void report_progress(struct report *report, uint64_t done, uint64_t total)
{
	if (report->fd < 0 || clock_now_ns() < report->quiet_until_ns)
		return;
	autofree char *text =
		xasprintf("%s: %" PRIu64 "%%", report->step, total ? done * 100 / total : 100);

	report_line(report, json_pack("{so}", "progress", json_from_text(text)));
	report->quiet_until_ns = clock_deadline(PROGRESS_INTERVAL_MS);
}

int report_line(const struct report *report, json_t *fields)
{
	autojson json_t *object = fields;
	autofree char *text = json_dumps(object, JSON_COMPACT);

	if (!text)
		return -1;
	autofree char *line = xasprintf("%s\n", text);

	return write_full(report->fd, line, strlen(line));
}
