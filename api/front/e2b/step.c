#include "api/front/e2b/step.h"

#include "api/base/fiber.h"
#include "api/core/callers.h"
#include "api/core/notes.h"
#include "api/core/unlisted.h"

#define RECEIVED_HIGH (256 * KIB)

static void on_write(struct call *call, const char *type, const void *data, size_t len)
{
	struct step *step = call->front_context;

	step->has_begun = true;
	buffer_append(&step->received, data ?: "", len);
	fiber_wake(step->request->fiber);
}

static void on_end(struct call *call)
{
	struct step *step = call->front_context;

	step->call = NULL;
	fiber_wake(step->request->fiber);
}

static void on_give(struct call *call, unsigned status, struct buffer *json)
{
	on_write(call, "", json ? json->data : "null", json ? json->len : strlen("null"));
	on_end(call);
}

static unsigned status_of(const struct failure *failure)
{
	switch (failure->guest_errno) {
	case ENOSPC:
	case EDQUOT:
		return 507;
	case EISDIR:
	case ENOTDIR:
		return 400;
	default:
		/* To E2B's clients, 502 says that the sandbox is gone. */
		return failure->fault == FAULT_SANDBOX_FAILED ? 500 : fault_status(failure->fault);
	}
}

static void on_fail(struct call *call, const struct failure *failure)
{
	struct refusal *refusal = &((struct step *)call->front_context)->refusal;

	refusal->status = status_of(failure);
	refusal->guest_errno = failure->guest_errno;
	refusal->retry_after_s = failure->retry_after_s;
	copy_text(refusal->message, failure->message);
	on_end(call);
}

static void on_cut(struct call *call)
{
	request_cancel(((struct step *)call->front_context)->request);
	on_fail(call, &(struct failure){ FAULT_UNAUTHORIZED,
					 .message = "the key has ended in the meantime" });
	call_abandon(call, 0);
}

static void on_hold_body(struct call *call, bool hold)
{
	struct step *step = call->front_context;

	step->is_held = hold;
	if (!hold && call->operation->traits & TRAIT_STREAMS_BODY)
		fiber_wake(step->request->fiber);
}

static bool is_congested(const struct call *call)
{
	return ((struct step *)call->front_context)->received.len >= RECEIVED_HIGH;
}

static void open_call(struct step *step, struct request *request, const char *operation,
		      json_t *given_input, json_t *extra, bool wants_events)
{
	static const struct front front = { on_give,
					    on_write,
					    on_end,
					    on_fail,
					    on_cut,
					    on_hold_body,
					    .is_congested = is_congested };
	struct call *call = call_new(request->core, operation_of_any_front(operation),
				     &request->caller, &front, step);
	struct error err = { FAULT_UNAUTHORIZED, "the key has ended in the meantime" };
	autojson json_t *input = given_input;

	*step = (struct step){ request, .call = call };
	memcpy(call->peer, request->peer, sizeof(call->peer));
	call->extra = extra;
	call->body = &step->sent;
	call->wants_events = wants_events;
	call->is_follow_up = request->has_been_counted;
	request->has_been_counted = true;
	if (request->is_gone ||
	    caller_from_key_id(call->core, request->caller.key.id, &call->caller, &err) <= 0)
		call_fail(call, &err);
	else if (!input)
		call_refuse(call, FAULT_INVALID, "a name or a path is missing, or is not UTF-8");
	else if (call_admit(call))
		call_run(call, json_incref(input));
}

void step_open(struct step *step, struct request *request, const char *operation, json_t *input,
	       json_t *extra)
{
	open_call(step, request, operation, input, extra, true);
}

void step_close(struct step *step)
{
	if (step->call)
		call_abandon(step->call, 0);
	step->call = NULL;
	buffer_free(&step->sent);
	buffer_free(&step->received);
}

/* False if there is nothing more to wait for. */
static bool await(struct step *step, uint64_t deadline_ns)
{
	if (step->call && !step->request->is_gone) {
		call_note_drained(step->call);
		fiber_wait(deadline_ns);
		return true;
	}
	if (step->refusal.status)
		step->request->refusal = step->refusal;
	else if (step->call)
		request_refuse(step->request, 499, "the request was broken off");
	return false;
}

static bool has_succeeded(const struct step *step)
{
	return !step->call && !step->refusal.status;
}

bool step_send(struct step *step, const void *data, size_t len, bool is_last)
{
	while (!step->call || !step->call->hooks || step->is_held)
		if (!await(step, UINT64_MAX))
			return false;
	buffer_append(&step->sent, data ?: "", len);
	call_take_body(step->call, is_last);
	return true;
}

json_t *step_answer(struct step *step)
{
	while (await(step, UINT64_MAX))
		continue;
	return has_succeeded(step) ? take_json(&step->received, step->received.len) ?: json_null()
				   : NULL;
}

bool step_await_stream(struct step *step)
{
	while (!step->has_begun && await(step, UINT64_MAX))
		continue;
	return step->has_begun;
}

bool step_await_bytes(struct step *step)
{
	while (!step->received.len && await(step, UINT64_MAX))
		continue;
	return step->received.len;
}

json_t *step_next_event(struct step *step, uint64_t deadline_ns)
{
	struct buffer *received = &step->received;
	const char *end;

	while (!(end = memchr(buffer_text(received), '\n', received->len))) {
		if (deadline_ns <= clock_now_ns())
			return json_null();
		if (!await(step, deadline_ns))
			return NULL;
	}
	return take_json(received, end + 1 - received->data) ?: json_object();
}

json_t *ask_with(struct request *request, const char *operation, json_t *input, json_t *extra)
{
	autostep struct step step;

	open_call(&step, request, operation, input, extra, false);
	return step_answer(&step);
}

bool succeeds(json_t *answer)
{
	bool is_there = answer;

	json_decref(answer);
	return is_there;
}

json_t *ask_all(struct request *request, const char *operation, json_t *input, const char *field)
{
	autojson json_t *all = json_array(), *query = input;

	for (;;) {
		autojson json_t *page = ask_with(request, operation, json_copy(query), NULL);

		if (!page)
			return NULL;
		json_array_extend(all, given(page, field));
		if (json_object_set(query, "cursor", given(page, "nextCursor")) < 0)
			return json_incref(all);
		fiber_yield();
	}
}

json_t *note_get(struct request *request, const char *kind, const char *name)
{
	return notes_get(request->core, request->caller.account.serial, kind, name);
}

json_t *note_list(struct request *request, const char *kind)
{
	struct error err;
	json_t *all = notes_list(request->core, request->caller.account.serial, kind, &err);

	if (!all)
		request_fail(request, &err);
	return all;
}

struct storing {
	struct waiter waiter;
	struct request *request;
	bool is_done, has_failed;
};

static void on_stored(struct waiter *waiter, const struct error *failure)
{
	struct storing *storing = container_of(waiter, struct storing, waiter);

	storing->is_done = true;
	storing->has_failed = failure && !request_fail(storing->request, failure);
	fiber_wake(storing->request->fiber);
}

bool note_put(struct request *request, const char *kind, const char *name, json_t *body)
{
	struct storing storing = { { .on_done = on_stored }, .request = request };
	autojson json_t *owned = body;
	struct error err;

	if (notes_put(request->core, request->caller.account.serial, kind, name, NULL, owned,
		      &err) < 0)
		return request_fail(request, &err);
	notes_await(request->core, &storing.waiter);
	while (!storing.is_done)
		fiber_wait(UINT64_MAX);
	return !storing.has_failed;
}
