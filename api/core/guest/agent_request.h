/* A request that a sandbox's agent answers. It waits for a sandbox that is still starting. */
#pragma once

#include "api/core/call.h"

struct agent_request;

struct agent_request_ops {
	/* Any frame but an error, which is answered here. */
	void (*on_frame)(struct agent_request *request, const struct wire_frame *frame);
	/* The rest may be NULL. */
	void (*on_connected)(struct agent_request *request);
	void (*on_body)(struct agent_request *request, bool complete);
	/* Before an error of the agent's is answered. */
	void (*on_refused)(struct agent_request *request, const char *message);
	void (*on_free)(struct agent_request *request);
};

/* The first member of a larger struct from xcalloc, which agent_request_end frees. */
struct agent_request {
	const struct agent_request_ops *ops;

	struct call *call;
	struct sandbox_row sandbox;
	bool reports_progress; /* its answer can be a stream of events */
	bool owns_sandbox;     /* it is deleted when the request ends */
	struct buffer frames;  /* sent once the sandbox is up */
	struct agent_link *link;
	struct waiter waiter;
};

/* One with no more members, whose frame the caller finishes with wire_end(frames, 0). */
struct agent_request *agent_request_new(const struct agent_request_ops *ops, enum wire_type type);
/* To the input's sandbox, or to a new one from request->sandbox. Each takes request over, and only
 * ends it if the call has been refused already. */
void agent_request_start(struct agent_request *request, struct call *call);
void agent_request_start_in_new_sandbox(struct agent_request *request, struct call *call);
/* Once the call is answered. */
void agent_request_end(struct agent_request *request);
/* Answers with FAULT_SANDBOX_FAILED, and ends it. */
void agent_request_fail(struct agent_request *request, const char *why);
void agent_request_fail_on_nonsense(struct agent_request *request);
/* An on_frame for a request whose whole answer is OK. */
void agent_request_confirm(struct agent_request *request, const struct wire_frame *frame);
