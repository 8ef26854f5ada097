/* Progress on standard error: a bar that is redrawn on a terminal, and a line or two in a log. */
#pragma once

#include <stdint.h>

/* One of the daemon's messages. "STEP: N%" and "still ..." are passing, and any other one stays. */
void progress_report(const char *message);
/* Only on a terminal, and only once it has taken a while. total is 0 or less if it is not known. */
void progress_count_bytes(const char *what, uint64_t done, int64_t total);
/* Before anything else is written. Any thread may call it. */
void progress_clear(void);
