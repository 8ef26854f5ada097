/*
 * A token bucket that allows debt: work may start while any token is left, and is charged in full
 * afterwards. So a request larger than the bucket passes, and the long-run rate still holds.
 */
#pragma once

#include <stdint.h>

/* With these bounds, and charges of 32 bits, none of the arithmetic can overflow. */
#define BUCKET_SIZE_MAX (UINT64_C(1) << 53)
#define BUCKET_REFILL_MS_MAX UINT32_MAX

struct bucket_rate {
	uint64_t size; /* 0: no limit */
	uint64_t refill_ms;
	uint64_t one_time_burst;
};

struct token_bucket {
	uint64_t size;
	uint64_t refill_ns;
	uint64_t burst_left;
	uint64_t spent;	   /* the bucket is empty when this reaches size, and in debt beyond */
	uint64_t fraction; /* of a token earned so far, in units of 1 / refill_ns */
	uint64_t updated_ns;
};

/* Starts full. */
void bucket_init(struct token_bucket *bucket, const struct bucket_rate *rate, uint64_t now_ns);
/* 0 if work may start; otherwise how many nanoseconds to wait. */
uint64_t bucket_wait_ns(struct token_bucket *bucket, uint64_t now_ns);
void bucket_charge(struct token_bucket *bucket, uint32_t tokens);

#define BUCKET_SPENT_MAX (BUCKET_SIZE_MAX * 2)
