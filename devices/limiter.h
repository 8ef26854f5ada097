/* A limit on bytes and one on operations, of which the stricter applies. */
#pragma once

#include "devices/loop.h"
#include "devices/state.h"
#include "devices/token_bucket.h"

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
