/*
 * Work on the loop's thread that has a stack of its own, so that steps which wait can be written as
 * a plain sequence. A fiber runs only from the loop, and nothing else runs until it waits.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fiber;

/* It is gone when run returns. NULL if there is no memory for its stack. */
struct fiber *fiber_start(void (*run)(void *context), void *context);
/* Ends its wait, or the next one. */
void fiber_wake(struct fiber *fiber);

/* The rest are for the fiber that is running. */

/* Until it is woken, or until a time of clock_deadline. UINT64_MAX is never. */
void fiber_wait(uint64_t deadline_ns);
/* Lets all else that is due have its turn. */
void fiber_yield(void);
/* As aside_start, and waits for it. */
void fiber_aside(void (*work)(void *context), void *context, size_t bytes);
