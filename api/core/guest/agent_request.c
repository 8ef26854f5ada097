#include "api/core/guest/agent_request.h"

#include "api/core/find.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/sandboxes/creation.h"
#include "api/node/node.h"
#include "lib/base/printable.h"

#define MESSAGE_MAX 900

struct agent_request *agent_request_new(const struct agent_request_ops *ops, enum wire_type type)
{
	struct agent_request *request = xcalloc(1, sizeof(*request));

	request->ops = ops;
	wire_begin(&request->frames, type);
	return request;
}

void agent_request_end(struct agent_request *request)
{
	struct error ignored;

	waiter_cancel(&request->waiter);
	agent_link_close(request->link);
	if (request->owns_sandbox)
		sandbox_delete(request->call->core, &request->sandbox, &ignored);
	if (request->ops->on_free)
		request->ops->on_free(request);
	sandbox_row_free(&request->sandbox);
	buffer_free(&request->frames);
	free(request);
}

void agent_request_fail(struct agent_request *request, const char *why)
{
	call_refuse(request->call, FAULT_SANDBOX_FAILED, "%s", why);
	agent_request_end(request);
}

void agent_request_fail_on_nonsense(struct agent_request *request)
{
	agent_request_fail(request, "the sandbox's agent sent a frame that makes no sense");
}

void agent_request_confirm(struct agent_request *request, const struct wire_frame *frame)
{
	if (frame->type != WIRE_OK) {
		agent_request_fail_on_nonsense(request);
		return;
	}
	call_give(request->call, NULL);
	agent_request_end(request);
}

static enum fault fault_for(uint64_t reason)
{
	switch (reason) {
	case WIRE_INVALID:
		return FAULT_INVALID;
	case WIRE_NOT_FOUND:
		return FAULT_NOT_FOUND;
	case WIRE_CONFLICT:
		return FAULT_CONFLICT;
	case WIRE_BUSY:
		return FAULT_UNAVAILABLE;
	default:
		return FAULT_SANDBOX_FAILED;
	}
}

static void on_refusal(struct agent_request *request, const struct wire_frame *frame)
{
	struct wire_field text = wire_get(frame, WIRE_TAG_MESSAGE);
	autofree char *message = printable_bytes(text.data, MIN(text.len, MESSAGE_MAX));
	uint64_t code = wire_get_number(frame, WIRE_TAG_ERRNO);

	if (request->ops->on_refused)
		request->ops->on_refused(request, message);
	call_fail_with(request->call,
		       &(struct failure){ fault_for(wire_get_number(frame, WIRE_TAG_REASON)),
					  *message ? message : "the sandbox's agent refused",
					  .guest_errno = code <= INT16_MAX ? code : 0 });
	agent_request_end(request);
}

static void on_frame(void *context, const struct wire_frame *frame)
{
	struct agent_request *request = context;

	if (frame->type == WIRE_ERROR)
		on_refusal(request, frame);
	else
		request->ops->on_frame(request, frame);
}

static void on_broken(void *context, const struct error *why)
{
	struct agent_request *request = context;
	struct error err;

	if (sandbox_require_undisturbed(request->call->core, request->sandbox.id, &err) == 0) {
		agent_request_fail(request, why->text);
		return;
	}
	call_fail(request->call, &err);
	agent_request_end(request);
}

static void on_link_drained(void *context)
{
	call_hold_body(((struct agent_request *)context)->call, false);
}

static void connect_to_agent(struct agent_request *request)
{
	static const struct agent_link_ops ops = { on_frame, on_broken, on_link_drained };
	const char *id = request->sandbox.id;
	int open_fd = request->owns_sandbox ? sandbox_take_connection(request->call->core, id) : -1;
	struct error err;

	request->link = agent_link_open(id, open_fd, &ops, request, &err);
	if (!request->link) {
		on_broken(request, &err);
		return;
	}
	if (!(request->call->operation->traits & TRAIT_PASSIVE))
		sandbox_note_use(request->call->core, id);
	if (request->frames.len)
		agent_link_send(request->link, &request->frames);
	if (request->ops->on_connected)
		request->ops->on_connected(request);
}

static void on_progress(struct waiter *waiter, const char *message)
{
	struct agent_request *request = container_of(waiter, struct agent_request, waiter);

	if (request->reports_progress)
		call_progress(request->call, message);
}

static void on_started(struct waiter *waiter, const struct error *failure)
{
	struct agent_request *request = container_of(waiter, struct agent_request, waiter);

	if (!failure) {
		connect_to_agent(request);
		return;
	}
	call_fail(request->call, failure);
	request->owns_sandbox = false; /* it is gone already */
	agent_request_end(request);
}

static void on_body(struct call *call, bool complete)
{
	struct agent_request *request = call->context;

	if (request->ops->on_body)
		request->ops->on_body(request, complete);
}

static void on_client_drained(struct call *call)
{
	struct agent_request *request = call->context;

	if (request->link)
		agent_link_hold(request->link, false);
}

static void on_abandoned(struct call *call)
{
	agent_request_end(call->context);
}

static void take_call(struct agent_request *request, struct call *call)
{
	static const struct call_hooks hooks = { on_body, on_client_drained, on_abandoned };

	request->call = call;
	request->waiter = (struct waiter){ .on_progress = on_progress, .on_done = on_started };
	call->hooks = &hooks;
	call->context = request;
	call->skips_sync = true;
	call_hold_body(call, true); /* until the agent can take it */
}

void agent_request_start(struct agent_request *request, struct call *call)
{
	struct sandbox_row *sandbox = &request->sandbox;
	struct error err;

	take_call(request, call);
	if (call->is_answered || !find_sandbox(call, sandbox)) {
		agent_request_end(request);
	} else if (!(call->operation->traits & TRAIT_PASSIVE) &&
		   sandbox_wake(call->core, sandbox->id, &request->waiter)) {
		return;
	} else if (sandbox_phase(call->core, sandbox->id)) {
		sandbox_wait(call->core, sandbox->id, &request->waiter);
	} else if (sandbox_require_running(sandbox, &err) == 0) {
		connect_to_agent(request);
	} else {
		call_fail(call, &err);
		agent_request_end(request);
	}
}

void agent_request_start_in_new_sandbox(struct agent_request *request, struct call *call)
{
	take_call(request, call);
	request->sandbox.ephemeral = true;
	request->owns_sandbox = !call->is_answered &&
				creation_start(call, &request->sandbox, 1, NULL, &request->waiter);
	if (!request->owns_sandbox)
		agent_request_end(request);
}
