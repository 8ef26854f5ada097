/*
 * The monitor is linked statically, and another release of the C library may make other system
 * calls. So the build runs this, which uses that library under each filter as the monitor does.
 */
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "vmm/base/thread.h"
#include "vmm/jail/jail.h"

static struct jail jail = { .waived = WALLS_ALL & ~WALL_SECCOMP };
static sem_t finished, never;

static void use_library(void)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
	autofree char *bytes = xasprintf("%m %f", 1.5);

	for (size_t size = 16; size <= 64 * MIB; size *= 4) {
		bytes = xrealloc(bytes, size);
		random_bytes(bytes, 16);
		free(xcalloc(1, size));
	}
	malloc_trim(0);
	pthread_mutex_lock(&lock);
	pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC,
			       &(struct timespec){ .tv_sec = clock_now_ns() / NS_PER_S });
	pthread_mutex_unlock(&lock);
}

static int confine(void *role, struct error *err)
{
	return jail_confine_thread(&jail, *(enum thread_role *)role, err);
}

static void run(void *role)
{
	use_library();
	sem_post(&finished);
	for (;;)
		sem_wait(&never);
}

static void on_kick(int signal)
{
}

int main(void)
{
	static enum thread_role roles[] = { ROLE_IO, ROLE_VCPU };
	struct thread_group group;
	pthread_t thread = 0;
	struct error err;

	log_init("try-libc", false);
	sem_init(&finished, 0, 0);
	sem_init(&never, 0, 0);
	if (jail_enter(&jail, false, &err) < 0 || !jail.in_force) {
		log_line("skipped, since no seccomp filter can be installed here");
		return 0;
	}
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_kick }, NULL);
	thread_group_init(&group);
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		thread = thread_start(&group, role_names[roles[i]], confine, run, &roles[i]);
	if (jail_confine_thread(&jail, ROLE_CONTROL, &err) < 0 ||
	    thread_group_wait(&group, &err) < 0) {
		log_line("%s", err.text);
		return 1;
	}
	use_library();
	pthread_kill(thread, SIGUSR1);
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		sem_wait(&finished);
	return 0;
}
