/* A request that a sandbox's agent answers. It waits for a sandbox that is still starting. */
#pragma once

#include "api/routes/router.h"
#include "api/sandbox/agent_link.h"
#include "api/sandbox/waiter.h"

struct agent_request;

struct agent_request_ops {
	/* Any frame but an error, which is answered here. */
	void (*on_frame)(struct agent_request *call, const struct wire_frame *frame);
	/* The rest may be NULL. */
	void (*on_connected)(struct agent_request *call);
	void (*on_body)(struct agent_request *call, bool complete);
	/* Before an error of the agent's is answered. */
	void (*on_refused)(struct agent_request *call, const char *message);
	void (*on_free)(struct agent_request *call);
	bool omits_progress; /* its answer is never a stream of events */
};

/* The first member of a larger struct from xcalloc, which agent_request_end frees. */
struct agent_request {
	const struct agent_request_ops *ops;
	struct daemon *daemon;
	struct exchange *exchange;
	struct sandbox_row sandbox;
	bool owns_sandbox;    /* it is deleted when the request ends */
	struct buffer frames; /* sent once the sandbox is up */
	struct agent_link *link;
	struct waiter waiter;
};

/* To the sandbox in the URL, or to a new one. Each takes call over. */
void agent_request_start(struct agent_request *call, struct request *request);
void agent_request_start_in_new_sandbox(struct agent_request *call, struct request *request,
					json_t *sandbox);
/* The first of those, or a 400 answer if the fields were not in order. */
void agent_request_start_if_valid(struct agent_request *call, struct request *request,
				  struct fields *f);
/* Once the answer is finished. */
void agent_request_end(struct agent_request *call);
/* Answers 502 and ends it. */
void agent_request_fail(struct agent_request *call, const char *why);
void agent_request_fail_on_nonsense(struct agent_request *call);
/* An on_frame for a request whose whole answer is OK, which becomes 204. */
void agent_request_confirm(struct agent_request *call, const struct wire_frame *frame);
