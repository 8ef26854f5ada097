/* Threads that live as long as the process, and report on their own set-up before they run. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/base/error.h"

struct thread_group {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	unsigned preparing;
	bool failed;
	struct error failure;
};

void thread_group_init(struct thread_group *group);
/* The thread calls prepare and then run. A failure shows in the group. */
pthread_t thread_start(struct thread_group *group, const char *name,
		       int (*prepare)(void *context, struct error *err), void (*run)(void *context),
		       void *context);
/* Returns once every thread is prepared. */
int thread_group_wait(struct thread_group *group, struct error *err);
