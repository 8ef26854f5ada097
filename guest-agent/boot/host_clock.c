#include "guest-agent/boot/host_clock.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/timex.h>
#include <time.h>

#include "lib/base/clock.h"

/* Most sandboxes are gone before the first look, and an idle one should seldom wake. */
#define FIRST_LOOK_MS 10000
#define PERIOD_MS 30000
/* Readings further apart than this had the vCPU taken away between them. */
#define READING_NS_MAX ((int64_t)(20 * NS_PER_MS))
#define READING_TRIES 5
/* Less is slewed, at 0.5 ms a second. Programs take a step back worse than one forward. */
#define STEP_FORWARD_NS ((int64_t)(100 * NS_PER_MS))
#define STEP_BACK_NS ((int64_t)NS_PER_S)

void host_clock_open(struct host_clock *clock)
{
	*clock = (struct host_clock){ open("/dev/ptp0", O_RDONLY | O_CLOEXEC),
				      .due_ns = UINT64_MAX };
}

/* How far the other clock is ahead of this one. */
static bool measure_lead(clockid_t other, uint64_t (*read_ours)(void), int64_t *lead_ns)
{
	for (unsigned i = 0; i < READING_TRIES; i++) {
		uint64_t before = read_ours();
		struct timespec theirs;

		if (clock_gettime(other, &theirs) < 0)
			return false;

		int64_t taken = (int64_t)(read_ours() - before);

		*lead_ns =
			(int64_t)(theirs.tv_sec * NS_PER_S + theirs.tv_nsec - before) - taken / 2;
		if (llabs(taken) <= READING_NS_MAX)
			return true;
	}
	return false;
}

void host_clock_follow(struct host_clock *clock)
{
	measure_lead(CLOCK_REALTIME, clock_now_ns, &clock->base_ns);
	clock->due_ns = clock->fd < 0 ? UINT64_MAX : clock_deadline(FIRST_LOOK_MS);
}

static void correct(struct host_clock *clock, int64_t lead_ns)
{
	struct timex slew = { .modes = ADJ_OFFSET_SINGLESHOT, .offset = lead_ns / 1000 };

	if (lead_ns > STEP_FORWARD_NS || -lead_ns > STEP_BACK_NS) {
		uint64_t now = clock_wall_ns() + lead_ns;

		clock_settime(CLOCK_REALTIME, &(struct timespec){ now / NS_PER_S, now % NS_PER_S });
		measure_lead(CLOCK_REALTIME, clock_now_ns, &clock->base_ns);
	} else {
		adjtimex(&slew);
	}
}

void host_clock_tend(struct host_clock *clock)
{
	clockid_t host = (clockid_t)(~(unsigned)clock->fd << 3 | 3); /* a descriptor, as a clock */
	int64_t base_ns, lead_ns;

	if (clock->due_ns == UINT64_MAX || clock_now_ns() < clock->due_ns)
		return;
	clock->due_ns = clock_deadline(PERIOD_MS);
	if (!measure_lead(CLOCK_REALTIME, clock_now_ns, &base_ns))
		return;
	if (llabs(base_ns - clock->base_ns) > READING_NS_MAX)
		clock->due_ns = UINT64_MAX;
	else if (measure_lead(host, clock_wall_ns, &lead_ns))
		correct(clock, lead_ns);
}
