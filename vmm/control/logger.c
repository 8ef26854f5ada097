#include "vmm/control/logger.h"

#include <limits.h>
#include <strings.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "vmm/control/instruments.h"

enum level {
	LEVEL_OFF,
	LEVEL_ERROR,
	LEVEL_WARNING,
	LEVEL_INFO
};

static const char *const level_names[] = { "Off", "Error", "Warning", "Info", "Debug", "Trace" };
static const char *const modules[] = { "", "api", "vm", NULL };

/* The process has one log. It changes only while there is one thread. */
static struct logger {
	const struct monitor *monitor; /* NULL until it is set up */
	unsigned level;
	const char *module;
	bool shows_level, shows_origin;
} logger = { .level = LEVEL_INFO, .module = "" };

/* Not gmtime, which opens the time zone's file. Years start in March, and eras have 400. */
static void format_time(char *text, size_t size)
{
	uint64_t now = clock_wall_ns(), seconds = now / NS_PER_S, days = seconds / 86400 + 719468;
	unsigned in_era = days % 146097, second = seconds % 86400;
	unsigned year = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
	unsigned day = in_era - (365 * year + year / 4 - year / 100), month = (5 * day + 2) / 153;

	snprintf(text, size, "%u-%02u-%02uT%02u:%02u:%02u.%09u",
		 (unsigned)(days / 146097 * 400) + year + (month >= 10), (month + 2) % 12 + 1,
		 day - (153 * month + 2) / 5 + 1, second / 3600, second / 60 % 60, second % 60,
		 (unsigned)(now % NS_PER_S));
}

/* One write, which a full pipe drops: no thread may wait for the log's reader. */
static void emit(enum level level, const char *module, const char *text)
{
	static const char *const labels[] = { "", ":ERROR", ":WARN", ":INFO" };
	char line[PIPE_BUF], now[64];

	if (!logger.monitor || level > logger.level || !text_after(module, logger.module))
		return;
	format_time(now, sizeof(now));

	int fd = logger.monitor->host.log_fd;
	int len = snprintf(line, sizeof(line), "%s [%s:main%s%s%s] %.3000s\n", now,
			   logger.monitor->options->id, logger.shows_level ? labels[level] : "",
			   logger.shows_origin ? ":" : "", logger.shows_origin ? module : "", text);

	for (int i = 0; i < len - 1; i++)
		if ((unsigned char)line[i] < ' ')
			line[i] = '?';
	TEMP_FAILURE_RETRY(write(fd < 0 ? STDERR_FILENO : fd, line, len));
}

static void emit_warning(const char *text)
{
	emit(LEVEL_WARNING, "vm", text);
}

void logger_note_request(const struct control_request *request, const char *fault)
{
	char text[2048];

	snprintf(text, sizeof(text), "%s %.200s: %s", request->method, request->path,
		 fault ?: "done");
	emit(fault ? LEVEL_ERROR : LEVEL_INFO, "api", text);
}

void logger_note_failure(const char *text)
{
	if (logger.monitor)
		emit(LEVEL_ERROR, "vm", text);
	else
		log_line("%s", text);
}

static unsigned read_level(struct fields *f)
{
	const char *name = fields_string(f, "level", 16);

	for (unsigned level = 0; name && level < ARRAY_SIZE(level_names); level++)
		if (strcasecmp(name, level_names[level]) == 0)
			return level;
	if (name && strcasecmp(name, "Warn") == 0)
		return LEVEL_WARNING;
	if (name)
		fields_fail(f, "level", "must be Off, Error, Warning, Info, Debug or Trace");
	return logger.level;
}

int logger_put(struct monitor *monitor, struct control_request *request, struct error *err)
{
	struct fields f = fields_begin(request->body, err);
	struct logger wanted = {
		monitor,
		read_level(&f),
		modules[fields_choice(&f, "module", modules)],
		fields_bool(&f, "show_level", logger.shows_level),
		fields_bool(&f, "show_log_origin", logger.shows_origin),
	};

	if (take_output(&f, "log_path", request->fds, "log", &monitor->host.log_fd) < 0)
		return -1;
	logger = wanted;
	log_divert(emit_warning);
	return 0;
}
