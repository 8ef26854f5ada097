#include "api/job.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

/* jansson recurses, as deep as the 2,048 levels that it reads. Only what is touched takes memory.
 */
#define STACK_SIZE (4 * MIB)

static void on_finished(evutil_socket_t fd, short what, void *context)
{
	struct jobs *jobs = context;
	void *pointer;

	if (read(fd, &pointer, sizeof(pointer)) != sizeof(pointer))
		return;

	struct job *job = pointer;
	struct error failure = job->err; /* done may free the job */

	job->done(job, job->result < 0 ? &failure : NULL);
	if (--jobs->running == 0)
		jobs->on_idle(jobs->context);
}

int jobs_init(struct jobs *jobs, struct event_base *base, void (*on_idle)(void *context),
	      void *context, struct error *err)
{
	*jobs = (struct jobs){ .on_idle = on_idle, .context = context };
	if (pipe2(jobs->pipe, O_CLOEXEC) < 0)
		return error_set(err, errno, "create a pipe");
	return event_add(event_new(base, jobs->pipe[0], EV_READ | EV_PERSIST, on_finished, jobs),
			 NULL);
}

static void report(void *job)
{
	write_full(((struct job *)job)->jobs->pipe[1], &job, sizeof(job));
}

static void *run(void *argument)
{
	struct job *job = argument;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	job->result = job->work(job, &job->err);
	report(job);
	return NULL;
}

void job_start(struct jobs *jobs, struct job *job)
{
	pthread_attr_t attributes;
	pthread_t thread;

	job->jobs = jobs;
	jobs->running++;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	int code = pthread_create(&thread, &attributes, run, job);

	pthread_attr_destroy(&attributes);
	if (code) {
		job->result = error_set(&job->err, code, "start a thread");
		report(job);
	}
}
