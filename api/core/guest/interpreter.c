/*
 * Requests to a sandbox's code interpreter. It answers with lines of JSON, each of which is checked
 * against the operation's answer: for code, a line is a piece of that.
 */
#include "api/base/aside.h"
#include "api/core/guest/agent_request.h"
#include "api/model/schema.h"
#include "api/node/node.h"
#include "build/gen/operations.h"
#include "lib/base/ends.h"
#include "lib/base/printable.h"

#define LINE_MAX_BYTES (16 * MIB)
#define OUTPUT_MAX (4 * MIB)
#define RESULTS_MAX (16 * MIB)
/* What a value costs to keep, beyond its text. */
#define VALUE_COST 16

struct reading {
	struct aside aside;
	struct interpretation *owner; /* NULL once that has ended */
	json_t *schema, *value;
	struct buffer line;
	size_t cost;
};

struct interpretation {
	struct agent_request request;
	bool runs_code, has_heard_all, is_going_on;
	struct buffer received;
	size_t searched;
	struct reading *reading;
	struct ends streams[2];
	json_t *results;
	size_t results_cost;
	bool lacks_results;
};

static const char *const stream_names[] = { "stdout", "stderr" };

static void go_on(struct interpretation *work);

static struct interpretation *work_of(struct agent_request *request)
{
	return container_of(request, struct interpretation, request);
}

static void take_pieces(struct interpretation *work, const struct reading *reading)
{
	struct call *call = work->request.call;
	json_t *result = json_array_get(given(reading->value, "results"), 0);

	/* The first is empty, and says that the code has been accepted. */
	if (call->wants_events && !call->stream_type)
		call_write(call, EVENTS_TYPE, "", 0);
	for (size_t i = 0; i < ARRAY_SIZE(stream_names); i++) {
		json_t *text = given(reading->value, stream_names[i]);

		if (text && call->wants_events)
			call_event(call, json_pack("{ss ss sO}", "type", "printed", "stream",
						   stream_names[i], "text", text));
		else if (text)
			ends_append(&work->streams[i], OUTPUT_MAX, json_string_value(text),
				    json_string_length(text));
	}
	work->lacks_results |= flag_or(reading->value, "truncated", false);
	if (result && call->wants_events)
		call_write(call, EVENTS_TYPE, reading->line.data, reading->line.len);
	else if (result && (work->results_cost += reading->cost) <= RESULTS_MAX)
		json_array_append(work->results, result);
	else
		work->lacks_results |= !!result;
}

static void finish_code(struct interpretation *work, const json_t *last)
{
	struct call *call = work->request.call;
	bool is_truncated =
		work->lacks_results || work->streams[0].left_out || work->streams[1].left_out;
	json_t *answer = json_pack(
		"{ss* sO? sI sb sb}", "type", call->wants_events ? "finished" : NULL, "error",
		given(last, "error"), "executionCount", number_field(last, "executionCount"),
		"timedOut", flag_or(last, "timedOut", false), "truncated", is_truncated);

	if (call->wants_events) {
		call_event(call, answer);
		call_end(call);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(stream_names); i++) {
		autobuffer struct buffer kept = ends_join(&work->streams[i], true);

		json_object_set_new(answer, stream_names[i],
				    json_from_bytes(buffer_text(&kept), kept.len));
	}
	json_object_set_new(answer, "results", work->results);
	work->results = NULL;
	call_give(call, answer);
}

static void take_line(struct interpretation *work, struct reading *reading)
{
	struct call *call = work->request.call;
	json_t *value = reading->value, *refusal = given(value, "refusal");

	if (!value) {
		call_refuse(call, FAULT_SANDBOX_FAILED,
			    "the code interpreter sent a line that makes no sense");
	} else if (refusal) {
		autofree char *message = printable_text(text_field(refusal, "message"));

		call_refuse(call, given(refusal, "isMissing") ? FAULT_NOT_FOUND : FAULT_INVALID,
			    "%s", message);
	} else if (!work->runs_code) {
		call_give(call, call->operation->status == 204 ? NULL : json_incref(value));
	} else if (given(value, "executionCount")) {
		finish_code(work, value);
	} else {
		take_pieces(work, reading);
	}
}

/* A schema has no NUL in a text, but a program may print one. */
static bool fits(json_t *schema, json_t *value)
{
	autojson json_t *rest = json_copy(value);

	for (size_t i = 0; i < ARRAY_SIZE(stream_names); i++)
		if (json_is_string(given(rest, stream_names[i])))
			json_object_del(rest, stream_names[i]);
	return json_is_object(value) &&
	       (given(value, "refusal") || schema_check(schema, rest, &(struct error){ 0 }) == 0);
}

/* For a result, the line becomes its event. */
static void read_line(struct aside *aside)
{
	struct reading *reading = container_of(aside, struct reading, aside);
	autobuffer struct buffer line = reading->line;
	struct json_extent extent = { 0 };

	reading->line = (struct buffer){ 0 };
	reading->value = json_from_bounded(line.data, line.len);
	json_measure(reading->value, &extent, SIZE_MAX);
	reading->cost = line.len + extent.values * VALUE_COST;
	if (!fits(reading->schema, reading->value))
		json_decrefp(&reading->value);

	json_t *result = json_array_get(given(reading->value, "results"), 0);

	if (result)
		reading->line =
			json_to_line(json_pack("{ss sO}", "type", "result", "result", result));
}

static void on_line_read(struct aside *aside)
{
	autofree struct reading *reading = container_of(aside, struct reading, aside);
	struct interpretation *work = reading->owner;

	if (work) {
		work->reading = NULL;
		take_line(work, reading);
	}
	json_decref(reading->schema);
	json_decref(reading->value);
	buffer_free(&reading->line);
	if (work && !work->is_going_on)
		go_on(work);
}

static void start_reading(struct interpretation *work, size_t len)
{
	const char *id = work->request.call->operation->id;
	json_t *output = given(given(catalog_operations(), id), "output");
	struct reading *reading = work->reading = xcalloc(1, sizeof(*reading));

	*reading = (struct reading){ { read_line, .done = on_line_read },
				     work,
				     .schema = work->request.call->operation->status == 204
						       ? NULL
						       : json_copy(output) };
	if (work->runs_code)
		json_object_del(reading->schema, "required");
	buffer_append(&reading->line, work->received.data, len);
	buffer_consume(&work->received, len);
	work->searched = 0;
	aside_start(&reading->aside, len);
}

static void go_on(struct interpretation *work)
{
	struct agent_request *request = &work->request;
	struct buffer *received = &work->received;

	work->is_going_on = true;
	while (!work->reading && !request->call->is_answered) {
		const char *end = memchr(buffer_text(received) + work->searched, '\n',
					 received->len - work->searched);

		work->searched = received->len;
		if (end)
			start_reading(work, end + 1 - received->data);
		else if (received->len > LINE_MAX_BYTES)
			call_refuse(request->call, FAULT_SANDBOX_FAILED,
				    "the code interpreter sent a line of over 16 MiB");
		else if (work->has_heard_all)
			call_refuse(request->call, FAULT_SANDBOX_FAILED,
				    "the code interpreter has ended, and its contexts are lost; "
				    "the next request starts it again");
		else
			break;
	}
	work->is_going_on = false;
	if (request->call->is_answered)
		agent_request_end(request);
	else if (request->link)
		agent_link_hold(request->link, work->reading || call_is_congested(request->call));
}

static void on_frame(struct agent_request *request, const struct wire_frame *frame)
{
	struct interpretation *work = work_of(request);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);

	if (frame->type == WIRE_BYTES && data.len) {
		buffer_append(&work->received, data.data, data.len);
	} else {
		work->has_heard_all = true;
		agent_link_close(request->link);
		request->link = NULL;
	}
	go_on(work);
}

/* The interpreter keeps the time. This is for one that does not. */
static void on_connected(struct agent_request *request)
{
	uint64_t limit_ms = number_field(request->call->input, "timeoutMs");

	agent_link_set_timeout(request->link, work_of(request)->runs_code && !limit_ms
						      ? 0
						      : limit_ms + 2 * (uint64_t)AGENT_TIMEOUT_MS);
}

static void on_free(struct agent_request *request)
{
	struct interpretation *work = work_of(request);

	if (work->reading)
		work->reading->owner = NULL;
	buffer_free(&work->received);
	json_decref(work->results);
	for (size_t i = 0; i < ARRAY_SIZE(work->streams); i++)
		ends_free(&work->streams[i]);
}

void op_interpret(struct call *call)
{
	static const struct agent_request_ops ops = { on_frame, on_connected, .on_free = on_free };
	struct interpretation *work = xcalloc(1, sizeof(*work));
	struct buffer *frames = &work->request.frames;
	autobuffer struct buffer line = json_to_line(
		json_pack("{ss sO}", "operation", call->operation->id, "input", call->input));

	work->request.ops = &ops;
	work->runs_code = given(call->input, "code");
	work->results = json_array();
	wire_begin(frames, WIRE_INTERPRET);
	wire_put(frames, WIRE_TAG_DATA, line.data, line.len);
	wire_end(frames, 0);
	if (given(call->input, "context") && given(call->input, "language"))
		call_refuse_field(call, "language",
				  "cannot go with \"context\", which has its own");
	else if (frames->len > WIRE_PAYLOAD_MAX)
		call_refuse_field(call, "code", "and the other fields exceed 2 MiB together");
	agent_request_start(&work->request, call);
}
