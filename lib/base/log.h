#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"

/* name starts every line and must stay valid. Times are UTC. */
void log_init(const char *name, bool with_time);

/* Sends the text of each line there instead, without the name. Call it before any thread starts. */
void log_divert(void (*sink)(const char *text));

/* One line to standard error in one write. It takes no lock, so any thread may call it. */
void log_line(const char *format, ...) printf_like(1, 2);
