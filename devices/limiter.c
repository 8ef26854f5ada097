#include "devices/limiter.h"

#include <string.h>

#include "lib/clock.h"

static void set_bucket(struct token_bucket *bucket, struct bucket_rate *current,
		       const struct bucket_rate *wanted)
{
	if (memcmp(current, wanted, sizeof(*wanted)) == 0)
		return;
	*current = *wanted;
	bucket_init(bucket, wanted, clock_now_ns());
}

void limiter_set(struct limiter *limiter, const struct limiter_rates *rates)
{
	set_bucket(&limiter->bytes, &limiter->rates.bytes, &rates->bytes);
	set_bucket(&limiter->ops, &limiter->rates.ops, &rates->ops);
}

bool limiter_admits(struct limiter *limiter, struct loop *loop, struct loop_task *task)
{
	if (!limiter->bytes.size && !limiter->ops.size)
		return true;

	uint64_t now = clock_now_ns();
	uint64_t for_bytes = bucket_wait_ns(&limiter->bytes, now);
	uint64_t for_ops = bucket_wait_ns(&limiter->ops, now);

	if (!for_bytes && !for_ops)
		return true;
	loop_schedule(loop, task, now + MAX(for_bytes, for_ops));
	return false;
}

void limiter_charge(struct limiter *limiter, uint32_t bytes)
{
	bucket_charge(&limiter->bytes, bytes);
	bucket_charge(&limiter->ops, 1);
}

static void transfer_bucket(struct token_bucket *bucket, const struct bucket_rate *rate,
			    struct state *state)
{
	state_value(state, bucket->spent);
	state_value(state, bucket->burst_left);
	state_check(state,
		    bucket->spent <= BUCKET_SPENT_MAX && bucket->burst_left <= rate->one_time_burst,
		    "rate limiter level");
}

void limiter_transfer(struct limiter *limiter, struct state *state)
{
	transfer_bucket(&limiter->bytes, &limiter->rates.bytes, state);
	transfer_bucket(&limiter->ops, &limiter->rates.ops, state);
}
