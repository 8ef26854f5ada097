/* Blocking work, each piece on a thread of its own, so that it can be written as a plain sequence.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

struct job {
	/* On its own thread. It touches only what the job carries. */
	int (*work)(struct job *job, struct error *err);
	/* Back on the loop. failure is NULL for success. It may free or restart the job. */
	void (*done)(struct job *job, const struct error *failure);

	int result;
	struct error err;
};

/* on_idle is called whenever the last one is done. */
int jobs_open(void (*on_idle)(void *context), void *context, struct error *err);
bool jobs_are_running(void);
/* done is never called before this returns. */
void job_start(struct job *job);
