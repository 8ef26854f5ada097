/* A command's pseudo-terminal. Functions give 0, or -1 with errno. */
#pragma once

#include "lib/proto/wire.h"

/* More than the kernel holds between the two sides. */
#define TERMINAL_BUFFERED_MAX (256 * KIB)

/* Ours is non-blocking. The caller closes what was opened, also after a failure. */
int terminal_open(int *ours, int *theirs);
/* To the frame's columns and rows. */
int terminal_resize(int fd, const struct wire_frame *frame);
/* A terminal's input cannot be closed, so this adds what a person would type to end it. */
void terminal_type_end(int fd, bool is_mid_line, struct buffer *input);
