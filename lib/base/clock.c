#include "lib/base/clock.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "lib/base/macros.h"

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t clock_now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_coarse_ns(void)
{
	return read_clock(CLOCK_MONOTONIC_COARSE);
}

uint64_t clock_wall_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t clock_deadline(uint64_t timeout_ms)
{
	return clock_now_ns() + timeout_ms * NS_PER_MS;
}

int clock_ms_until(uint64_t deadline_ns)
{
	uint64_t now = clock_now_ns();

	if (now >= deadline_ns)
		return 0;
	return MIN((deadline_ns - now - 1) / NS_PER_MS + 1, (uint64_t)INT_MAX);
}

void clock_format(uint64_t wall_ns, char text[CLOCK_TEXT_SIZE])
{
	time_t seconds = wall_ns / NS_PER_S;
	struct tm parts;
	size_t len = strftime(text, CLOCK_TEXT_SIZE, "%FT%T", gmtime_r(&seconds, &parts));

	snprintf(text + len, CLOCK_TEXT_SIZE - len, ".%03uZ",
		 (unsigned)(wall_ns % NS_PER_S / NS_PER_MS));
}
