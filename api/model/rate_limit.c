#include "api/model/rate_limit.h"

#include "lib/base/clock.h"
#include "lib/base/macros.h"

#define WINDOW_NS (60 * NS_PER_S)

unsigned rate_limit_take(struct rate_limit *limit, uint64_t per_minute)
{
	uint64_t now = clock_now_ns(),
		 next = MAX(limit->paid_until_ns, now) + WINDOW_NS / per_minute;

	if (next > now + WINDOW_NS)
		return (next - now - WINDOW_NS - 1) / NS_PER_S + 1;
	limit->paid_until_ns = next;
	return 0;
}
