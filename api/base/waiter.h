/* Someone who waits for work that goes on in the background. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "lib/base/error.h"

struct waiter {
	void (*on_progress)(struct waiter *waiter, const char *message); /* may be NULL */
	/* It is off the list by then. failure is NULL for success. */
	void (*on_done)(struct waiter *waiter, const struct error *failure);
	LIST_ENTRY(waiter) link;
	bool waiting;
};

LIST_HEAD(waiters, waiter);

static inline void waiters_add(struct waiters *waiters, struct waiter *waiter)
{
	LIST_INSERT_HEAD(waiters, waiter, link);
	waiter->waiting = true;
}

static inline void waiter_cancel(struct waiter *waiter)
{
	if (waiter->waiting)
		LIST_REMOVE(waiter, link);
	waiter->waiting = false;
}

static inline void waiters_progress(struct waiters *waiters, const char *message)
{
	struct waiter *waiter;

	LIST_FOREACH(waiter, waiters, link)
		if (waiter->on_progress)
			waiter->on_progress(waiter, message);
}

static inline void waiters_finish(struct waiters *waiters, const struct error *failure)
{
	for (struct waiter *waiter; (waiter = LIST_FIRST(waiters));) {
		waiter_cancel(waiter);
		waiter->on_done(waiter, failure);
	}
}
