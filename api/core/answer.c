/* A call's answer. One that acknowledges a change goes out only once that would survive a power
 * cut. */
#include <stdarg.h>

#include "api/base/aside.h"
#include "api/core/audit.h"
#include "api/store/store.h"

struct answer {
	struct aside aside;
	struct waiter waiter;
	struct call *call;
	unsigned status;
	json_t *(*make)(void *source);
	void *source;
	struct buffer text;
	bool is_events;
	bool is_absence; /* the text says that there is nothing to delete */
};

static void send_failure(struct call *call, const struct failure *failure)
{
	struct failure told = *failure;

	if (told.fault == FAULT_PASSING)
		told.retry_after_s = FAULT_PASSING_SECONDS;
	call->front->fail(call, &told);
	call_close(call, fault_status(failure->fault));
}

static void send_answer(struct waiter *waiter, const struct error *failure)
{
	autofree struct answer *answer = container_of(waiter, struct answer, waiter);
	autobuffer struct buffer text = answer->text;
	struct call *call = answer->call;

	if (call->is_over) {
		/* The client has left. */
	} else if (failure) {
		if (call->on_unheard)
			call->on_unheard(call);
		send_failure(call,
			     &(struct failure){ fault_of(failure), .message = failure->text });
	} else if (answer->is_absence) {
		send_failure(call, &(struct failure){ FAULT_NOT_FOUND, .message = text.data });
	} else if (answer->is_events) {
		call->front->write(call, EVENTS_TYPE, buffer_text(&text), text.len);
		call->front->end(call);
		call_close(call, 200);
	} else {
		call->front->give(call, answer->status, text.len ? &text : NULL);
		call_close(call, answer->status);
	}
	call_release(call);
}

static void send_once_synced(struct aside *aside)
{
	struct answer *answer = container_of(aside, struct answer, aside);
	const struct call *call = answer->call;

	answer->waiter.on_done = send_answer;
	/* Also with no change of its own: it may repeat a request that is still waiting. */
	if (call->skips_sync || text_equal(call->operation->method, "GET"))
		send_answer(&answer->waiter, NULL);
	else
		store_await_sync(call->core->store, &answer->waiter);
}

static void write_text(struct aside *aside)
{
	struct answer *answer = container_of(aside, struct answer, aside);
	autojson json_t *value = answer->make ? answer->make(answer->source) : answer->source;

	if (value && !answer->is_events)
		answer->text = json_to_line(json_incref(value));
	for (size_t i = 0; answer->is_events && i < json_array_size(value); i++) {
		autobuffer struct buffer line = json_to_line(json_incref(json_array_get(value, i)));

		buffer_append(&answer->text, line.data, line.len);
	}
}

static void start(struct call *call, struct answer wanted, size_t bytes)
{
	if (!call_begin_answer(call)) {
		json_decref(wanted.make ? wanted.make(wanted.source) : wanted.source);
		buffer_free(&wanted.text);
		return;
	}

	struct answer *answer = xcalloc(1, sizeof(*answer));

	*answer = wanted;
	answer->aside = (struct aside){ write_text, .done = send_once_synced };
	answer->status = wanted.status ?: call->operation->status;
	answer->call = call_keep(call);
	aside_start(&answer->aside, bytes);
}

void call_give(struct call *call, json_t *value)
{
	start(call, (struct answer){ .source = value }, call_cost_of(value));
}

void call_give_from(struct call *call, json_t *(*make)(void *source), void *source, size_t bytes)
{
	start(call, (struct answer){ .make = make, .source = source }, bytes);
}

void call_give_text(struct call *call, unsigned status, struct buffer *json)
{
	start(call, (struct answer){ .status = status, .text = *json }, 0);
	*json = (struct buffer){ 0 };
}

void call_give_events(struct call *call, json_t *events)
{
	start(call, (struct answer){ .source = events, .is_events = true }, call_cost_of(events));
}

void call_give_outcome(struct call *call, int result, const struct error *err)
{
	if (result < 0)
		call_fail(call, err);
	else
		call_give(call, NULL);
}

void call_give_or_fail(struct call *call, json_t *value, const struct error *err)
{
	if (value)
		call_give(call, value);
	else
		call_fail(call, err);
}

void call_write(struct call *call, const char *type, const void *data, size_t len)
{
	if (call->is_answered)
		return;
	call->front->write(call, type, data, len);
	if (!call->stream_type)
		audit_note_outcome(call, 200);
	call->stream_type = type;
}

void call_event(struct call *call, json_t *event)
{
	autobuffer struct buffer line = json_to_line(event);

	call_write(call, EVENTS_TYPE, line.data, line.len);
}

void call_progress(struct call *call, const char *message)
{
	if (call->wants_events)
		call_event(call, json_pack("{ss ss}", "type", "progress", "message", message));
}

void call_end(struct call *call)
{
	if (!call_begin_answer(call))
		return;
	call->front->end(call);
	call_close(call, 200);
}

bool call_fail_with(struct call *call, const struct failure *failure)
{
	struct answer absence = { .is_absence = true };

	if (failure->fault == FAULT_NOT_FOUND && !call->skips_sync &&
	    text_equal(call->operation->method, "DELETE")) {
		buffer_printf(&absence.text, "%s", failure->message);
		start(call, absence, 0);
	} else if (call_begin_answer(call)) {
		send_failure(call, failure);
	}
	return false;
}

bool call_fail(struct call *call, const struct error *failure)
{
	return call_refuse(call, fault_of(failure), "%s%s", failure->text,
			   failure->code == ENOSPC ? "; delete sandboxes, snapshots or images, or "
						     "free space under the state folder"
						   : "");
}

bool call_refuse(struct call *call, enum fault fault, const char *format, ...)
{
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	return call_fail_with(call, &(struct failure){ fault, .message = message });
}

bool call_refuse_field(struct call *call, const char *field, const char *format, ...)
{
	char problem[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	return call_refuse(call, FAULT_INVALID, "\"%s\" %s", field, problem);
}
