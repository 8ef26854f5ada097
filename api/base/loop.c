#include "api/base/loop.h"

#include <stdlib.h>

struct event_base *loop_base(void)
{
	static struct event_base *base;

	if (!base && !(base = event_base_new()))
		abort();
	return base;
}

struct event *timer_new(event_callback_fn on_due, void *context)
{
	return evtimer_new(loop_base(), on_due, context);
}

struct event *timer_new_repeating(event_callback_fn on_due, void *context, uint64_t ms)
{
	struct event *timer = event_new(loop_base(), -1, EV_PERSIST, on_due, context);

	timer_set(timer, ms);
	return timer;
}

void timer_set(struct event *timer, uint64_t ms)
{
	event_add(timer, &(struct timeval){ ms / 1000, ms % 1000 * 1000 });
}
