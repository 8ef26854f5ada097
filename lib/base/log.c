#include "lib/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fdio.h"

static const char *log_name = "sandboxer";
static bool log_with_time;
static void (*log_sink)(const char *text);

void log_init(const char *name, bool with_time)
{
	log_name = name;
	log_with_time = with_time;
}

void log_divert(void (*sink)(const char *text))
{
	log_sink = sink;
}

void log_line(const char *format, ...)
{
	char line[2048], now[CLOCK_TEXT_SIZE] = "";
	int saved = errno;
	va_list args;

	if (log_with_time)
		clock_format(clock_wall_ns(), now);
	size_t len = snprintf(line, sizeof(line), "%s%s%.128s: ", now, *now ? " " : "", log_name);
	const char *text = line + len;

	va_start(args, format);
	vsnprintf(line + len, sizeof(line) - len - 1, format, args);
	va_end(args);
	/* Text from a guest or a client must not steer the reader's terminal. */
	for (; line[len]; len++)
		if ((unsigned char)line[len] < ' ' && line[len] != '\n')
			line[len] = '?';
	if (log_sink) {
		log_sink(text);
	} else {
		line[len++] = '\n';
		write_full(2, line, len);
	}
	errno = saved;
}
