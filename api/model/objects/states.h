/* A sandbox's states, and all that can move it from one to another. */
#pragma once

#include <stdbool.h>

enum sandbox_state {
	SANDBOX_CREATING, /* not acknowledged yet, so a restart deletes it */
	SANDBOX_RUNNING,  /* or to be made so by the next daemon */
	SANDBOX_PAUSED,
	SANDBOX_STOPPED,
	SANDBOX_CRASHED,
	SANDBOX_DELETING,
	SANDBOX_STATES,
};

enum sandbox_event {
	EVENT_START,
	EVENT_PAUSE,
	EVENT_RESUME,
	EVENT_STOP,
	EVENT_EXPIRE,
	EVENT_CRASH,
	EVENT_DELETE,
	SANDBOX_EVENTS,
};

struct transition {
	const char *name;
	unsigned from; /* a bit for each state */
	enum sandbox_state to;
	const char *announcements[2]; /* to webhooks, unless it has that state already */
};

/* By event. docs/reference/states.md is checked against it. */
extern const struct transition transitions[SANDBOX_EVENTS];

const char *sandbox_state_name(enum sandbox_state state);
/* Whether it has a guest, or is to have one. */
static inline bool sandbox_state_is_up(enum sandbox_state state)
{
	return state <= SANDBOX_PAUSED;
}

static inline bool sandbox_state_is_at_rest(enum sandbox_state state)
{
	return state == SANDBOX_STOPPED || state == SANDBOX_CRASHED;
}
