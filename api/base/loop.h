/* The process's one event loop. Only its thread may call these. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

struct event_base *loop_base(void);
struct event *timer_new(event_callback_fn on_due, void *context);
/* One that starts at once, and comes again and again. */
struct event *timer_new_repeating(event_callback_fn on_due, void *context, uint64_t ms);
void timer_set(struct event *timer, uint64_t ms);
