/* A limit on bytes and one on operations, of which the stricter applies. */
#pragma once

#include "devices/base/loop.h"
#include "devices/base/state.h"
#include "devices/virtio/token_bucket.h"

struct limiter_rates {
	struct bucket_rate bytes;
	struct bucket_rate ops;
};

struct limiter {
	struct limiter_rates rates;
	struct token_bucket bytes;
	struct token_bucket ops;
};

/* A bucket whose rate stays the same keeps its level. */
void limiter_set(struct limiter *limiter, const struct limiter_rates *rates);
/* True if one more operation may start. If not, task is scheduled for when it may. */
bool limiter_admits(struct limiter *limiter, struct loop *loop, struct loop_task *task);
void limiter_charge(struct limiter *limiter, uint32_t bytes);
void limiter_transfer(struct limiter *limiter, struct state *state);

/*
 * One device's use of a limiter that others use too. Once it has waited for the debt that it met,
 * it goes ahead whatever they have added since, so that none of them can starve it.
 */
struct limiter_share {
	struct limiter *limiter;
	uint64_t turn_ns; /* 0 while it does not wait */
};

bool share_admits(struct limiter_share *share, struct loop *loop, struct loop_task *task);
void share_charge(struct limiter_share *share, uint32_t bytes);
