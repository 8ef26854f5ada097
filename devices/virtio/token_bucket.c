#include "devices/virtio/token_bucket.h"

#include "lib/base/clock.h"
#include "lib/base/macros.h"

#define WAIT_NS_MAX (3600 * NS_PER_S)

typedef unsigned __int128 wide;

void bucket_init(struct token_bucket *bucket, const struct bucket_rate *rate, uint64_t now_ns)
{
	*bucket = (struct token_bucket){
		.size = rate->refill_ms ? rate->size : 0,
		.refill_ns = rate->refill_ms * NS_PER_MS,
		.burst_left = rate->one_time_burst,
		.updated_ns = now_ns,
	};
}

static void refill(struct token_bucket *bucket, uint64_t now_ns)
{
	if (now_ns <= bucket->updated_ns)
		return;

	wide earned = (wide)(now_ns - bucket->updated_ns) * bucket->size + bucket->fraction;
	wide tokens = earned / bucket->refill_ns;

	bucket->updated_ns = now_ns;
	if (tokens >= bucket->spent) {
		bucket->spent = 0;
		bucket->fraction = 0;
	} else {
		bucket->spent -= (uint64_t)tokens;
		bucket->fraction = (uint64_t)(earned % bucket->refill_ns);
	}
}

uint64_t bucket_wait_ns(struct token_bucket *bucket, uint64_t now_ns)
{
	if (!bucket->size)
		return 0;
	refill(bucket, now_ns);
	if (bucket->burst_left || bucket->spent < bucket->size)
		return 0;

	wide missing = (wide)(bucket->spent - bucket->size + 1) * bucket->refill_ns;
	wide wait = missing / bucket->size + 1;
	/* Waking for every token would burn the CPU, but the bucket must not fill up meanwhile. */
	uint64_t shortest = MIN(NS_PER_MS, bucket->refill_ns / 4);

	return MAX((uint64_t)MIN(wait, WAIT_NS_MAX), shortest);
}

void bucket_charge(struct token_bucket *bucket, uint32_t tokens)
{
	uint64_t from_burst = MIN(tokens, bucket->burst_left);

	bucket->burst_left -= from_burst;
	if (bucket->size)
		bucket->spent = MIN(bucket->spent + (tokens - from_burst), BUCKET_SPENT_MAX);
}
