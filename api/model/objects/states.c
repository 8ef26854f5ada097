#include "api/model/objects/states.h"

#define IN(state) (1u << SANDBOX_##state)
#define WITH_GUEST (IN(RUNNING) | IN(PAUSED))
#define AT_REST (IN(STOPPED) | IN(CRASHED))

const struct transition transitions[SANDBOX_EVENTS] = {
	[EVENT_START] = { "start", IN(CREATING), SANDBOX_RUNNING, { "sandbox.ready" } },
	[EVENT_PAUSE] = { "pause", WITH_GUEST, SANDBOX_PAUSED, { "sandbox.paused" } },
	[EVENT_RESUME] = { "resume", WITH_GUEST | AT_REST, SANDBOX_RUNNING, { "sandbox.resumed" } },
	[EVENT_STOP] = { "stop", WITH_GUEST | AT_REST, SANDBOX_STOPPED, { "sandbox.stopped" } },
	[EVENT_EXPIRE] = { "expire",
			   WITH_GUEST,
			   SANDBOX_STOPPED,
			   { "sandbox.expired", "sandbox.stopped" } },
	[EVENT_CRASH] = { "crash",
			  WITH_GUEST | IN(CRASHED),
			  SANDBOX_CRASHED,
			  { "sandbox.crashed" } },
	[EVENT_DELETE] = { "delete",
			   IN(CREATING) | WITH_GUEST | AT_REST,
			   SANDBOX_DELETING,
			   { "sandbox.deleted" } },
};

const char *sandbox_state_name(enum sandbox_state state)
{
	static const char *const names[] = { "creating", "running", "paused",
					     "stopped",	 "crashed", "deleting" };

	return names[state];
}
