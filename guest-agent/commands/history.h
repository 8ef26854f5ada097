/*
 * With monitoring off, no history of what was typed is kept. A file of that kind is removed as it
 * appears, so its program writes to a file with no name, and carries on.
 */
#pragma once

#include "lib/proto/wire.h"

struct history {
	int watch_fd; /* -1 while histories are kept */
	int root_fd, proc_fd;
};

/* Removes those that exist, and begins to watch. defaults may name a further home. */
void history_turn_off(struct history *history, int proc_fd, const struct wire_frame *defaults);
/* For when watch_fd is readable. */
void history_remove_new(const struct history *history, const struct wire_frame *defaults);
