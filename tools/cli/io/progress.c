#include "tools/cli/io/progress.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "tools/cli/io/table.h"

#define BAR "===================="
#define BAR_WIDTH ((int)sizeof(BAR) - 1)
#define ERASE_LINE "\r\033[K"
#define NO_PERCENT (-1)
#define FIRST_DRAW_MS 500
#define REDRAW_MS 100
/* Often enough for a CI service that ends a silent job. */
#define LOG_EVERY_MS 300000

static atomic_bool is_drawn;
static uint64_t next_draw_ns, next_log_ns;

static bool has_terminal(void)
{
	return isatty(STDERR_FILENO) && !text_equal(getenv("TERM") ?: "", "dumb");
}

static void draw(const char *text, int percent)
{
	autofree char *shown = printable_text(text);
	autofree char *line = percent == NO_PERCENT
				      ? xstrdup(shown)
				      : xasprintf("[%-*.*s] %3d%% %s", BAR_WIDTH,
						  percent * BAR_WIDTH / 100, BAR, percent, shown);
	struct winsize size = { 0 };

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

	/* A line that wraps could not be erased. */
	size_t len = MIN(strlen(line), (size_t)(size.ws_col ?: 80) - 1);

	is_drawn = true;
	fprintf(stderr, ERASE_LINE "%.*s", (int)text_whole_characters(line, len), line);
}

void progress_clear(void)
{
	if (atomic_exchange(&is_drawn, false))
		fputs(ERASE_LINE, stderr);
}

/* Cuts ": N%" off the message, and gives N. */
static int take_percent(char *message)
{
	char *colon = strrchr(message, ':'), *end;
	long percent = colon ? strtol(colon + 1, &end, 10) : NO_PERCENT;

	if (percent < 0 || !text_equal(end, "%"))
		return NO_PERCENT;
	*colon = '\0';
	return MIN(percent, 100);
}

void progress_report(const char *message)
{
	autofree char *step = xstrdup(message);
	int percent = take_percent(step);

	if (percent == NO_PERCENT && !text_after(message, "still ")) {
		progress_clear();
		log_line("%s", message);
	} else if (has_terminal()) {
		draw(step, percent);
	} else if (!clock_ms_until(next_log_ns)) {
		log_line("%s", message);
		next_log_ns = clock_deadline(LOG_EVERY_MS);
	}
}

void progress_count_bytes(const char *what, uint64_t done, int64_t total)
{
	char so_far[SIZE_TEXT_SIZE], all[SIZE_TEXT_SIZE];

	next_draw_ns = next_draw_ns ?: clock_deadline(FIRST_DRAW_MS);
	if (clock_ms_until(next_draw_ns))
		return;
	next_draw_ns = clock_deadline(REDRAW_MS);

	autofree char *text =
		xasprintf("%s %s%s%s", what, table_size(so_far, done), total > 0 ? " of " : "",
			  total > 0 ? table_size(all, total) : "");

	if (has_terminal())
		draw(text, total > 0 ? (int)MIN(done * 100 / total, 100) : NO_PERCENT);
}
