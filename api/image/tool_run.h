/* One run of sbx-image, sbx-courier or sbx-inspect, from a job. */
#pragma once

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/error.h"

/* What the job and the event loop share. */
struct tool_watch {
	atomic_bool cancelled;
	pthread_mutex_t lock;
	char *progress; /* the latest that nobody has taken */
};

struct tool_run {
	int program_fd;
	char *const *argv;
	const char *input;
	int files[3]; /* its descriptors 3 to 5, or -1 */
};

/* Gives its result. A failure that it reports itself has the code IMPORT_REFUSED or ENOSPC. */
json_t *tool_run(const struct tool_run *run, struct tool_watch *watch, struct error *err);
/* For the caller to free, or NULL. */
char *tool_take_progress(struct tool_watch *watch);
