/* By induction: a new bucket is sound, and each call keeps a sound one so without overflowing. */
#include "devices/virtio/token_bucket.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/proofs/proof.h"

struct bucket_rate nondet_rate(void);
struct token_bucket nondet_bucket(void);

/* A snapshot can set spent to anything up to this limit, and no further. */
static bool is_sound(const struct token_bucket *bucket)
{
	return bucket->size <= BUCKET_SIZE_MAX && (!bucket->size || bucket->refill_ns) &&
	       bucket->spent <= BUCKET_SPENT_MAX;
}

static void check_init(void)
{
	struct bucket_rate rate = nondet_rate();
	struct token_bucket bucket;

	given(rate.size <= BUCKET_SIZE_MAX && rate.refill_ms <= BUCKET_REFILL_MS_MAX);
	bucket_init(&bucket, &rate, nondet_u64());
	claim(is_sound(&bucket));
}

static void check_wait(struct token_bucket bucket)
{
	uint64_t wait_ns = bucket_wait_ns(&bucket, nondet_u64());

	claim(is_sound(&bucket));
	claim(wait_ns <= WAIT_NS_MAX);
	claim(!wait_ns == (!bucket.size || bucket.burst_left || bucket.spent < bucket.size));
}

static void check_charge(struct token_bucket bucket)
{
	bucket_charge(&bucket, nondet_u32());
	claim(is_sound(&bucket));
}

int main(void)
{
	struct token_bucket bucket = nondet_bucket();

	check_init();
	given(is_sound(&bucket));
	check_wait(bucket);
	check_charge(bucket);
	return 0;
}
