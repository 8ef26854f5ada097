#include "api/core/guest/tunnel_call.h"

#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/node/node.h"

/* Of the 1,024 connections that a monitor carries, hosted ports may have 800. */
#define FORWARDS_MAX 128

struct tunnel_call {
	struct call *call;
	uint16_t port;
	struct bufferevent *tunnel;
	struct waiter waiter;
};

static void end(struct call *call)
{
	struct tunnel_call *pending = call->context;

	waiter_cancel(&pending->waiter);
	if (pending->tunnel)
		bufferevent_free(pending->tunnel);
	free(pending);
}

static void fail(struct tunnel_call *pending, const char *why)
{
	call_refuse(pending->call, FAULT_SANDBOX_FAILED,
		    "the sandbox's port %u cannot be reached: %s", pending->port, why);
	end(pending->call);
}

static void on_tunnel_answer(struct bufferevent *tunnel, void *context)
{
	struct tunnel_call *pending = context;
	struct call *call = pending->call;
	struct error err;
	int answer = tunnel_take_answer(tunnel, &err);

	if (answer < 0)
		fail(pending, err.text);
	if (answer <= 0)
		return;
	free(pending);
	call->hooks = NULL;
	audit_note_outcome(call, call->operation->status);
	bufferevent_set_timeouts(tunnel, NULL, NULL);
	call->front->join(call, tunnel);
}

static void on_tunnel_event(struct bufferevent *tunnel, short what, void *pending)
{
	fail(pending, "its agent did not answer");
}

static void open_tunnel(struct waiter *waiter, const struct error *failure)
{
	struct tunnel_call *pending = container_of(waiter, struct tunnel_call, waiter);
	struct error err;

	if (failure) {
		call_fail(pending->call, failure);
		end(pending->call);
	} else if (!(pending->tunnel = tunnel_open(pending->call->subject, pending->port, &err))) {
		fail(pending, err.text);
	} else {
		bufferevent_setcb(pending->tunnel, on_tunnel_answer, NULL, on_tunnel_event,
				  pending);
		bufferevent_set_timeouts(pending->tunnel,
					 &(struct timeval){ .tv_sec = AGENT_TIMEOUT_MS / 1000 },
					 NULL);
	}
}

static unsigned count_alike(const struct call *call, const char *id)
{
	const struct call *each;
	unsigned count = 0;

	LIST_FOREACH(each, &call->core->calls, link)
		count += each->operation == call->operation && text_equal(each->subject, id);
	return count;
}

void tunnel_call_start(struct call *call, uint16_t port, unsigned most)
{
	static const struct call_hooks hooks = { .on_abandoned = end };
	autorow struct sandbox_row sandbox = { 0 };
	struct error err;

	if (!find_sandbox(call, &sandbox))
		return;
	if (count_alike(call, sandbox.id) >= most) {
		call_refuse(call, FAULT_CONFLICT,
			    "a sandbox takes at most %u such connections; close one", most);
		return;
	}

	struct tunnel_call *pending = call->context = xcalloc(1, sizeof(*pending));

	*pending = (struct tunnel_call){ call, port, .waiter.on_done = open_tunnel };
	copy_text(call->subject, sandbox.id);
	call->hooks = &hooks;
	if (sandbox_wake(call->core, sandbox.id, &pending->waiter))
		return;
	if (sandbox_phase(call->core, sandbox.id))
		sandbox_wait(call->core, sandbox.id, &pending->waiter);
	else
		open_tunnel(&pending->waiter,
			    sandbox_require_running(&sandbox, &err) < 0 ? &err : NULL);
}

void op_connect_to_port(struct call *call)
{
	autorow struct sandbox_row sandbox = { 0 };

	if (call->wants_stream && call->front->join)
		tunnel_call_start(call, number_field(call->input, "port"), FORWARDS_MAX);
	else if (find_sandbox(call, &sandbox))
		call_refuse(call, FAULT_INVALID,
			    "this needs \"Connection: Upgrade\" and \"Upgrade: " STREAM_PROTOCOL
			    "\", which a proxy in front of the daemon must pass on");
}
