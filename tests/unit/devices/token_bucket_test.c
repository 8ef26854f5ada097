#include "devices/virtio/token_bucket.h"
#include "lib/base/clock.h"
#include "tests/unit/test.h"

static struct token_bucket bucket_of(uint64_t size, uint64_t refill_ms, uint64_t burst)
{
	struct token_bucket bucket;

	bucket_init(&bucket, &(struct bucket_rate){ size, refill_ms, burst }, 0);
	return bucket;
}

TEST_EACH(zero_size_or_time_means_no_limit, 2)
{
	struct token_bucket bucket = bucket_of(variant, !variant, 0);

	bucket_charge(&bucket, UINT32_MAX);
	ck_assert_uint_eq(bucket_wait_ns(&bucket, 0), 0);
}

TEST(request_larger_than_the_bucket_becomes_debt)
{
	struct token_bucket bucket = bucket_of(1000, 1000, 0);

	ck_assert_uint_eq(bucket_wait_ns(&bucket, 0), 0);
	bucket_charge(&bucket, 65000);
	ck_assert_uint_eq(bucket_wait_ns(&bucket, 0) / NS_PER_MS, 64001);
	ck_assert_uint_gt(bucket_wait_ns(&bucket, 64000 * NS_PER_MS), 0);
	ck_assert_uint_eq(bucket_wait_ns(&bucket, 64001 * NS_PER_MS), 0);
}

TEST(frequent_refills_lose_no_fractions)
{
	struct token_bucket bucket = bucket_of(3, 1000, 0);

	bucket_charge(&bucket, 100);
	for (uint64_t now = 0; now <= 10 * NS_PER_S; now += 10000)
		bucket_wait_ns(&bucket, now);
	ck_assert_uint_eq(bucket.spent, 70);
}

TEST(idle_time_earns_no_more_than_a_full_bucket)
{
	struct token_bucket bucket = bucket_of(10, 1000, 0);

	ck_assert_uint_eq(bucket_wait_ns(&bucket, UINT64_MAX), 0);
	bucket_charge(&bucket, 10);
	ck_assert_uint_gt(bucket_wait_ns(&bucket, UINT64_MAX), 0);
}

TEST(burst_is_spent_first_and_once)
{
	struct token_bucket bucket = bucket_of(10, 1000, 100);

	bucket_charge(&bucket, 109);
	ck_assert_uint_eq(bucket_wait_ns(&bucket, 0), 0);
	ck_assert_uint_eq(bucket_wait_ns(&bucket, 100 * NS_PER_S), 0);
	bucket_charge(&bucket, 10);
	ck_assert_uint_gt(bucket_wait_ns(&bucket, 100 * NS_PER_S), 0);
}

TEST(clock_that_goes_back_earns_nothing)
{
	struct token_bucket bucket = bucket_of(10, 1000, 0);

	bucket_wait_ns(&bucket, NS_PER_S);
	bucket_charge(&bucket, 10);
	ck_assert_uint_gt(bucket_wait_ns(&bucket, 0), 0);
}

TEST(largest_values_do_not_overflow)
{
	struct token_bucket bucket = bucket_of(BUCKET_SIZE_MAX, BUCKET_REFILL_MS_MAX, 0);

	bucket.spent = BUCKET_SPENT_MAX;
	bucket_charge(&bucket, UINT32_MAX);
	ck_assert_uint_eq(bucket_wait_ns(&bucket, 1), 3600 * NS_PER_S);
	ck_assert_uint_eq(bucket_wait_ns(&bucket, UINT64_MAX), 0);
	ck_assert_uint_eq(bucket.spent, 0);
}

static const struct {
	uint64_t size, refill_ms;
	uint32_t request;
	uint64_t seconds;
} rates[] = {
	{ 1, 60000, 1, 1000000 },      { 7, 3, 1, 100 },
	{ 1000, 1000, 65536, 100000 }, { 12500, 1, 1500, 10 },
	{ 100 * MIB, 100, 65536, 30 }, { 1000 * GIB, 1000, 1 << 30, 300 },
};

TEST_EACH(greedy_user_gets_the_configured_rate, ARRAY_SIZE(rates))
{
	struct token_bucket bucket = bucket_of(rates[variant].size, rates[variant].refill_ms, 0);
	double wanted =
		1000.0 * rates[variant].size / rates[variant].refill_ms * rates[variant].seconds;
	uint64_t passed = 0;

	for (uint64_t now = 0; now < rates[variant].seconds * NS_PER_S;) {
		uint64_t wait = bucket_wait_ns(&bucket, now);

		now += wait;
		if (!wait) {
			bucket_charge(&bucket, rates[variant].request);
			passed += rates[variant].request;
		}
	}
	ck_assert_double_ge(passed, wanted * 0.999);
	ck_assert_double_le(passed, wanted + rates[variant].size + rates[variant].request);
}
