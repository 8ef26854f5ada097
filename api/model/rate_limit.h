#pragma once

#include <stdint.h>

/* A minute's requests may come at once. All zeroes is a limit that has seen none. */
struct rate_limit {
	uint64_t paid_until_ns;
};

/* Counts a request and gives 0, or gives the seconds after which it would be taken. */
unsigned rate_limit_take(struct rate_limit *limit, uint64_t per_minute);
