#include "api/base/job.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "api/base/loop.h"
#include "lib/base/fdio.h"

/* jansson recurses, as deep as the 2,048 levels that it reads. Only what is touched takes memory.
 */
#define STACK_SIZE (4 * MIB)

static struct {
	int pipe[2]; /* carries finished jobs to the loop */
	unsigned running;
	void (*on_idle)(void *context);
} jobs;

static void on_finished(evutil_socket_t fd, short what, void *context)
{
	void *pointer;

	if (read(fd, &pointer, sizeof(pointer)) != sizeof(pointer))
		return;
	struct job *job = pointer;
	struct error failure = job->err; /* done may free the job */

	job->done(job, job->result < 0 ? &failure : NULL);
	if (--jobs.running == 0)
		jobs.on_idle(context);
}

int jobs_open(void (*on_idle)(void *context), void *context, struct error *err)
{
	jobs.on_idle = on_idle;
	if (pipe2(jobs.pipe, O_CLOEXEC) < 0)
		return error_set(err, errno, "create a pipe");
	return event_add(
		event_new(loop_base(), jobs.pipe[0], EV_READ | EV_PERSIST, on_finished, context),
		NULL);
}

bool jobs_are_running(void)
{
	return jobs.running;
}

static void report(void *job)
{
	write_full(jobs.pipe[1], &job, sizeof(job));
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

void job_start(struct job *job)
{
	pthread_attr_t attributes;
	pthread_t thread;

	jobs.running++;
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
