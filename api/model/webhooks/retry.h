/* What follows from an attempt to deliver that has failed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct setback {
	unsigned earlier_attempts;
	int64_t status;		   /* 0 without an answer */
	uint64_t retry_after_s;	   /* 0 if the receiver did not say */
	uint64_t failing_for_s;	   /* since the webhook's first failure after its last success */
	uint64_t earlier_failures; /* in that time, of any event */
};

struct retry {
	uint64_t delay_ms; /* 0 if the event is not tried again */
	uint64_t pause_ms; /* for all of the webhook's events */
	bool is_gone, is_dead;
};

struct retry retry_after(const struct setback *setback);
