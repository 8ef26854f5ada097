#include "api/base/aside.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#define NICENESS 10

static int work(struct job *job, struct error *err)
{
	struct aside *aside = container_of(job, struct aside, job);

	setpriority(PRIO_PROCESS, gettid(), NICENESS);
	aside->work(aside);
	return 0;
}

static void on_done(struct job *job, const struct error *failure)
{
	struct aside *aside = container_of(job, struct aside, job);

	if (failure) /* there was no thread for it */
		aside->work(aside);
	aside->done(aside);
}

void aside_start(struct aside *aside, size_t bytes)
{
	if (bytes < ASIDE_BYTES_MIN) {
		aside->work(aside);
		aside->done(aside);
		return;
	}
	aside->job = (struct job){ .work = work, .done = on_done };
	job_start(&aside->job);
}
