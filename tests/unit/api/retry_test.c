#include "api/model/webhooks/retry.h"
#include "tests/unit/test.h"

#define DAY_S UINT64_C(86400)
#define AFTER(...) retry_after(&(struct setback){ __VA_ARGS__ })

TEST(delays_are_spread_and_never_short)
{
	uint64_t least = UINT64_MAX, most = 0;

	for (int i = 0; i < 200; i++) {
		struct retry retry = AFTER(.earlier_attempts = 2, .status = 500);

		least = MIN(least, retry.delay_ms);
		most = MAX(most, retry.delay_ms);
		ck_assert_uint_eq(retry.pause_ms, 0);
	}
	ck_assert(least >= 60000 && least < 66000 && most > 66000 && most <= 72000);
}

TEST(a_busy_receiver_gets_a_pause_of_bounded_length)
{
	struct retry asked = AFTER(.status = 503, .retry_after_s = 100);

	ck_assert(asked.pause_ms >= 100000 && asked.delay_ms >= 100000);
	ck_assert_uint_ge(AFTER(.status = 429).pause_ms, 2000);
	ck_assert_uint_le(AFTER(.status = 429, .earlier_attempts = 8).pause_ms, 72000);
	ck_assert_uint_le(AFTER(.status = 429, .retry_after_s = UINT64_MAX).pause_ms, DAY_S * 1200);
	ck_assert_uint_eq(AFTER(.status = 301, .retry_after_s = 100).pause_ms, 0);
}

TEST(a_receiver_is_dead_only_if_nothing_arrived_through_all_retries)
{
	ck_assert(AFTER(.earlier_attempts = 9, .failing_for_s = 2 * DAY_S).is_dead);
	ck_assert(!AFTER(.earlier_attempts = 9, .failing_for_s = DAY_S).is_dead);
	ck_assert(!AFTER(.earlier_attempts = 0, .failing_for_s = 30 * DAY_S).is_dead);
	ck_assert(AFTER(.earlier_failures = 9, .failing_for_s = 9 * DAY_S).is_dead);
	ck_assert_uint_eq(AFTER(.earlier_attempts = 9).delay_ms, 0);
}
