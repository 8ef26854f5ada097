#include "api/auth/rate_limit.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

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

struct rate_limit *rate_limit_of_account(struct daemon *daemon, int64_t account)
{
	size_t count = daemon->rate_limit_count, needed = account + 1;

	if (needed > count) {
		daemon->rate_limits =
			xrealloc(daemon->rate_limits, needed * sizeof(struct rate_limit));
		memset(daemon->rate_limits + count, 0,
		       (needed - count) * sizeof(struct rate_limit));
		daemon->rate_limit_count = needed;
	}
	return &daemon->rate_limits[account];
}
