#pragma once

#include <stdint.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_TEXT_SIZE 32

uint64_t clock_now_ns(void); /* monotonic */
/* The same, as of the kernel's last tick. It is cheap whatever the machine's clock is. */
uint64_t clock_coarse_ns(void);
uint64_t clock_wall_ns(void);

uint64_t clock_deadline(uint64_t timeout_ms);
/* Time left, rounded up, in the form that poll takes: 0 once the deadline has passed. */
int clock_ms_until(uint64_t deadline_ns);

/* RFC 3339, in UTC, to the millisecond. */
void clock_format(uint64_t wall_ns, char text[CLOCK_TEXT_SIZE]);
