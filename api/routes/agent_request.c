#include "api/routes/agent_request.h"

#include "api/routes/creation.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/cleanup.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"

#define MESSAGE_MAX 900

void agent_request_end(struct agent_request *call)
{
	struct error ignored;

	waiter_cancel(&call->waiter);
	agent_link_close(call->link);
	if (call->owns_sandbox)
		sandbox_delete(call->daemon, &call->sandbox, &ignored);
	if (call->ops->on_free)
		call->ops->on_free(call);
	sandbox_row_free(&call->sandbox);
	buffer_free(&call->frames);
	free(call);
}

void agent_request_fail(struct agent_request *call, const char *why)
{
	answer_error(call->exchange, 502, "%s", why);
	agent_request_end(call);
}

void agent_request_fail_on_nonsense(struct agent_request *call)
{
	agent_request_fail(call, "the sandbox's agent sent a frame that makes no sense");
}

void agent_request_confirm(struct agent_request *call, const struct wire_frame *frame)
{
	if (frame->type != WIRE_OK) {
		agent_request_fail_on_nonsense(call);
		return;
	}
	exchange_answer(call->exchange, 204, NULL, NULL, 0);
	agent_request_end(call);
}

static unsigned status_for(uint64_t reason)
{
	switch (reason) {
	case WIRE_INVALID:
		return 400;
	case WIRE_NOT_FOUND:
		return 404;
	case WIRE_CONFLICT:
		return 409;
	case WIRE_BUSY:
		return 503;
	default:
		return 502;
	}
}

static void on_refusal(struct agent_request *call, const struct wire_frame *frame)
{
	struct wire_field given = wire_get(frame, WIRE_TAG_MESSAGE);
	autofree char *message = printable_bytes(given.data, MIN(given.len, MESSAGE_MAX));
	uint64_t code = wire_get_number(frame, WIRE_TAG_ERRNO);

	if (call->ops->on_refused)
		call->ops->on_refused(call, message);
	if (text_equal(message, WIRE_UNKNOWN_REQUEST))
		answer_error(call->exchange, 409,
			     "this sandbox runs the agent of an older version, which cannot do "
			     "that; create a new sandbox");
	else
		answer_errno(call->exchange, status_for(wire_get_number(frame, WIRE_TAG_REASON)),
			     code <= INT16_MAX ? code : 0,
			     *message ? message : "the sandbox's agent refused");
	agent_request_end(call);
}

static void on_frame(void *context, const struct wire_frame *frame)
{
	struct agent_request *call = context;

	if (frame->type == WIRE_ERROR)
		on_refusal(call, frame);
	else
		call->ops->on_frame(call, frame);
}

static void on_broken(void *context, const struct error *why)
{
	struct agent_request *call = context;
	struct error err;

	if (sandbox_require_undisturbed(call->daemon, call->sandbox.id, &err) == 0) {
		agent_request_fail(call, why->text);
		return;
	}
	answer_failure(call->exchange, &err);
	agent_request_end(call);
}

static void on_link_drained(void *context)
{
	exchange_hold_body(((struct agent_request *)context)->exchange, false);
}

static void connect_to_agent(struct agent_request *call)
{
	static const struct agent_link_ops ops = { on_frame, on_broken, on_link_drained };
	const char *id = call->sandbox.id;
	int open_fd = call->owns_sandbox ? sandbox_take_connection(call->daemon, id) : -1;
	struct error err;

	call->link = agent_link_open(call->daemon->base, id, open_fd, &ops, call, &err);
	if (!call->link) {
		on_broken(call, &err);
		return;
	}
	if (call->frames.len)
		agent_link_send(call->link, &call->frames);
	if (call->ops->on_connected)
		call->ops->on_connected(call);
}

static void on_progress(struct waiter *waiter, const char *message)
{
	struct agent_request *call = container_of(waiter, struct agent_request, waiter);

	if (!call->ops->on_body && !call->ops->omits_progress)
		answer_progress(call->exchange, message);
}

static void on_started(struct waiter *waiter, const struct error *failure)
{
	struct agent_request *call = container_of(waiter, struct agent_request, waiter);

	if (!failure) {
		connect_to_agent(call);
		return;
	}
	answer_failure(call->exchange, failure);
	call->owns_sandbox = false; /* it is gone already */
	agent_request_end(call);
}

static void on_body(struct exchange *exchange, bool complete)
{
	struct agent_request *call = exchange->context;

	call->ops->on_body(call, complete);
}

static void on_client_drained(struct exchange *exchange)
{
	struct agent_request *call = exchange->context;

	if (call->link)
		agent_link_hold(call->link, false);
}

static void on_abandoned(struct exchange *exchange)
{
	agent_request_end(exchange->context);
}

static void take_exchange(struct agent_request *call, struct request *request)
{
	static const struct exchange_ops ops = { on_body, on_client_drained, on_abandoned };

	call->daemon = request->daemon;
	call->exchange = request->exchange;
	call->waiter = (struct waiter){ .on_progress = on_progress, .on_done = on_started };
	call->exchange->ops = &ops;
	call->exchange->context = call;
	exchange_hold_body(call->exchange, true); /* until the agent can take it */
}

void agent_request_start(struct agent_request *call, struct request *request)
{
	struct sandbox_row *sandbox = &call->sandbox;
	struct error err;

	take_exchange(call, request);
	if (!request_find_sandbox(request, sandbox)) {
		agent_request_end(call);
	} else if (sandbox_transition(call->daemon, sandbox->id)) {
		sandbox_wait(call->daemon, sandbox->id, &call->waiter);
	} else if (sandbox_require_running(sandbox, &err) == 0) {
		connect_to_agent(call);
	} else {
		answer_failure(call->exchange, &err);
		agent_request_end(call);
	}
}

void agent_request_start_if_valid(struct agent_request *call, struct request *request,
				  struct fields *f)
{
	if (request_fields_ok(request, f))
		agent_request_start(call, request);
	else
		agent_request_end(call);
}

void agent_request_start_in_new_sandbox(struct agent_request *call, struct request *request,
					json_t *sandbox)
{
	take_exchange(call, request);
	call->owns_sandbox =
		creation_start_ephemeral(request, sandbox, &call->sandbox, &call->waiter);
	if (!call->owns_sandbox)
		agent_request_end(call);
}
