#include "api/model/webhooks/retry.h"

#include "lib/base/macros.h"
#include "lib/base/random.h"

#define MS_PER_S UINT64_C(1000)
#define PAUSE_S_MAX UINT64_C(86400)
#define UNASKED_PAUSE_S_MAX UINT64_C(60)

static const uint64_t delays_s[] = { 2, 10, 60, 300, 1800, 7200, 18000, 36000, 86400 };

/* Up to a fifth more, so that what failed together does not come back together. */
static uint64_t jittered_ms(uint64_t seconds)
{
	uint64_t ms = seconds * MS_PER_S, chance;

	random_bytes(&chance, sizeof(chance));
	return ms + chance % (ms / 5 + 1);
}

static uint64_t all_delays_s(void)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(delays_s); i++)
		sum += delays_s[i];
	return sum;
}

struct retry retry_after(const struct setback *setback)
{
	bool was_last = setback->earlier_attempts >= ARRAY_SIZE(delays_s);
	uint64_t delay_s = delays_s[MIN(setback->earlier_attempts, ARRAY_SIZE(delays_s) - 1)];
	uint64_t pause_s = 0;

	if (setback->status == 410)
		return (struct retry){ .is_gone = true };
	if (setback->status == 429 || setback->status >= 500)
		pause_s = MIN(setback->retry_after_s, PAUSE_S_MAX);
	if (setback->status == 429 && !pause_s)
		pause_s = MIN(delay_s, UNASKED_PAUSE_S_MAX);
	/* A receiver that refuses one event and takes others is not dead. */
	return (struct retry){ .delay_ms = was_last ? 0 : jittered_ms(MAX(delay_s, pause_s)),
			       .pause_ms = jittered_ms(pause_s),
			       .is_dead = (was_last ||
					   setback->earlier_failures >= ARRAY_SIZE(delays_s)) &&
					  setback->failing_for_s >= all_delays_s() };
}
