#include "vmm/base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "lib/base/alloc.h"

#define STACK_SIZE (256 * KIB)

struct thread {
	struct thread_group *group;
	char name[16];
	int (*prepare)(void *context, struct error *err);
	void (*run)(void *context);
	void *context;
};

void thread_group_init(struct thread_group *group)
{
	*group = (struct thread_group){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
					.preparing = 0 };
}

static void report(struct thread_group *group, const struct error *failure)
{
	pthread_mutex_lock(&group->lock);
	if (failure) {
		group->failure = *failure;
		group->failed = true;
	}
	if (--group->preparing == 0)
		pthread_cond_signal(&group->changed);
	pthread_mutex_unlock(&group->lock);
}

static void *thread_main(void *argument)
{
	struct thread *thread = argument;
	struct error err;

	prctl(PR_SET_NAME, thread->name);

	bool failed = thread->prepare(thread->context, &err) < 0;

	report(thread->group, failed ? &err : NULL);
	if (!failed)
		thread->run(thread->context);
	return NULL;
}

pthread_t thread_start(struct thread_group *group, const char *name,
		       int (*prepare)(void *context, struct error *err), void (*run)(void *context),
		       void *context)
{
	struct thread *thread = xcalloc(1, sizeof(*thread));
	pthread_attr_t attributes;
	pthread_t id = 0;

	*thread = (struct thread){ group, .prepare = prepare, .run = run, .context = context };
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	pthread_mutex_lock(&group->lock);
	group->preparing++;
	pthread_mutex_unlock(&group->lock);

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	int code = pthread_create(&id, &attributes, thread_main, thread);

	pthread_attr_destroy(&attributes);
	if (code) {
		struct error err;

		error_set(&err, code, "start the thread %s", name);
		report(group, &err);
		free(thread);
	}
	return id;
}

int thread_group_wait(struct thread_group *group, struct error *err)
{
	pthread_mutex_lock(&group->lock);
	while (group->preparing)
		pthread_cond_wait(&group->changed, &group->lock);
	pthread_mutex_unlock(&group->lock);
	if (group->failed)
		*err = group->failure;
	return group->failed ? -1 : 0;
}
