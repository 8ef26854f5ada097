#include "guest-agent/commands/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>

int terminal_open(int *ours, int *theirs)
{
	struct termios modes;

	if ((*ours = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) < 0 ||
	    unlockpt(*ours) < 0 ||
	    (*theirs = ioctl(*ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
	    tcgetattr(*theirs, &modes) < 0)
		return -1;
	modes.c_iflag |= IUTF8; /* backspace takes a whole character */
	return tcsetattr(*theirs, TCSANOW, &modes);
}

int terminal_resize(int fd, const struct wire_frame *frame)
{
	struct winsize size = { .ws_row = wire_get_number(frame, WIRE_TAG_ROWS),
				.ws_col = wire_get_number(frame, WIRE_TAG_COLUMNS) };

	return ioctl(fd, TIOCSWINSZ, &size);
}

void terminal_type_end(int fd, bool is_mid_line, struct buffer *input)
{
	struct termios modes;

	if (tcgetattr(fd, &modes) < 0)
		return;
	/* In the middle of a line, the first only hands that line over. */
	if (is_mid_line && modes.c_lflag & ICANON)
		buffer_append(input, &modes.c_cc[VEOF], 1);
	buffer_append(input, &modes.c_cc[VEOF], 1);
}
