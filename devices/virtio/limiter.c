#include "devices/virtio/limiter.h"

#include <string.h>

#include "lib/base/clock.h"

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

bool share_admits(struct limiter_share *share, struct loop *loop, struct loop_task *task)
{
	struct limiter *limiter = share->limiter;

	if (!limiter->bytes.size && !limiter->ops.size)
		return true;

	uint64_t now = clock_now_ns();
	uint64_t for_bytes = bucket_wait_ns(&limiter->bytes, now);
	uint64_t for_ops = bucket_wait_ns(&limiter->ops, now);
	uint64_t due = MIN(now + MAX(for_bytes, for_ops), share->turn_ns ?: UINT64_MAX);

	if (due <= now)
		return true;
	share->turn_ns = due;
	loop_schedule(loop, task, due);
	return false;
}

void share_charge(struct limiter_share *share, uint32_t bytes)
{
	share->turn_ns = 0;
	limiter_charge(share->limiter, bytes);
}

bool limiter_admits(struct limiter *limiter, struct loop *loop, struct loop_task *task)
{
	return share_admits(&(struct limiter_share){ .limiter = limiter }, loop, task);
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
