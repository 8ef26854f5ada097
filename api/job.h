/* Blocking work, each piece on a thread of its own, so that it can be written as a plain sequence.
 */
#pragma once

#include <event2/event.h>

#include "lib/base/error.h"

struct job {
	/* On its own thread. It touches only what the job carries. */
	int (*work)(struct job *job, struct error *err);
	/* Back on the loop. failure is NULL for success. It may free or restart the job. */
	void (*done)(struct job *job, const struct error *failure);

	struct jobs *jobs;
	int result;
	struct error err;
};

struct jobs {
	int pipe[2]; /* carries finished jobs to the loop */
	unsigned running;
	void (*on_idle)(void *context);
	void *context;
};

int jobs_init(struct jobs *jobs, struct event_base *base, void (*on_idle)(void *context),
	      void *context, struct error *err);
/* done is never called before this returns. */
void job_start(struct jobs *jobs, struct job *job);
