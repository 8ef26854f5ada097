#include "tools/cli/io/terminal.h"

#include <stdatomic.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static struct termios original;
static atomic_bool is_raw;

json_t *terminal_size(void)
{
	struct winsize size = { 0 };

	for (int fd = 0; fd < 3 && !size.ws_col; fd++)
		ioctl(fd, TIOCGWINSZ, &size);
	return json_pack("{si si}", "columns", size.ws_col ?: 80, "rows", size.ws_row ?: 24);
}

bool terminal_make_raw(void)
{
	if (tcgetattr(STDIN_FILENO, &original) < 0)
		return false;

	struct termios raw = original;

	cfmakeraw(&raw);
	is_raw = true;
	return tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

void terminal_restore(void)
{
	if (is_raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &original);
}

bool terminal_filter_keys(struct escape_filter *filter, const char *keys, size_t len,
			  struct buffer *out)
{
	for (const char *key = keys; key < keys + len; key++) {
		if (filter->holds_tilde && *key == '.')
			return false;
		if (filter->holds_tilde && *key != '~')
			buffer_append(out, "~", 1);
		filter->holds_tilde = !filter->mid_line && *key == '~';
		filter->mid_line = *key != '\r' && *key != '\n';
		if (!filter->holds_tilde)
			buffer_append(out, key, 1);
	}
	return true;
}
