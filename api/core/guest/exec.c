/*
 * Running a command and following its output: as events, or gathered into one result. A front may
 * add the new command's "commandId", or a "waitMs" after which it takes the output so far.
 */
#include "api/core/guest/agent_items.h"
#include "api/core/guest/agent_request.h"
#include "api/core/guest/command_json.h"
#include "api/core/sandboxes/new_row.h"
#include "api/model/secrets/grant.h"
#include "api/node/node.h"
#include "api/store/access_rows.h"
#include "lib/base/ends.h"

#define GATHERED_MAX (4 * MIB)
#define COMMAND_ID_DIGITS 16

struct gathered {
	struct ends bytes;
	uint64_t next_offset;
	bool has_gap;
};

/* All that a JSON result is made from. */
struct result {
	json_t *fields;
	struct ends streams[2];
	bool as_base64;
};

struct exec {
	struct agent_request request;
	char id[WIRE_ID_MAX + 1];
	uint64_t timeout_ms, gathered_max;
	bool wants_events, as_base64, detached, started;
	bool opens_terminal, attaches;
	struct gathered streams[2];
	struct event *end_of_wait; /* or NULL */
};

static const char *const stream_names[] = { "stdout", "stderr" };
static const char *const offset_names[] = { "stdoutOffset", "stderrOffset" };

static void on_started(struct exec *exec, const struct wire_frame *frame)
{
	struct agent_request *request = &exec->request;

	if (exec->detached) {
		call_give(request->call, json_pack("{ss}", "id", exec->id));
		agent_request_end(request);
		return;
	}
	exec->started = true;
	if (exec->end_of_wait)
		timer_set(exec->end_of_wait, number_field(request->call->input, "waitMs"));
	/* The agent enforces the timeout. This is for one that does not. */
	agent_link_set_timeout(request->link,
			       exec->timeout_ms ? exec->timeout_ms + AGENT_TIMEOUT_MS : 0);
	if (exec->wants_events)
		call_event(request->call,
			   json_pack("{ss ss ss so}", "type", "started", "sandboxId",
				     request->sandbox.id, "commandId", exec->id, "pid",
				     json_from_count(item_number(frame, WIRE_TAG_PID))));
}

static bool on_output(struct exec *exec, const struct wire_frame *frame)
{
	uint64_t stream = wire_get_number(frame, WIRE_TAG_STREAM) - 1;
	uint64_t offset = wire_get_number(frame, WIRE_TAG_OFFSET);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);
	struct call *call = exec->request.call;

	if (stream >= ARRAY_SIZE(stream_names) || offset > INT64_MAX || !data.len ||
	    offset < exec->streams[stream].next_offset)
		return false;

	json_int_t expected = exec->streams[stream].next_offset, missing = offset - expected;

	exec->streams[stream].next_offset = offset + data.len;
	if (!exec->wants_events) {
		exec->streams[stream].has_gap |= missing > 0;
		ends_append(&exec->streams[stream].bytes, exec->gathered_max, data.data, data.len);
		return true;
	}
	if (missing)
		call_event(call,
			   json_pack("{ss ss sI sI}", "type", "gap", "stream", stream_names[stream],
				     "offset", expected, "length", missing));
	call_event(call, json_pack("{ss sI so}", "type", stream_names[stream], "offset",
				   (json_int_t)offset, "data", json_base64(data.data, data.len)));
	agent_link_hold(exec->request.link, call_is_congested(call));
	return true;
}

static json_t *result_to_json(void *source)
{
	autofree struct result *result = source;

	for (size_t i = 0; i < ARRAY_SIZE(stream_names); i++) {
		autobuffer struct buffer kept = ends_join(&result->streams[i], !result->as_base64);

		json_object_set_new(result->fields, stream_names[i],
				    (result->as_base64 ? json_base64 : json_from_bytes)(
					    buffer_text(&kept), kept.len));
		ends_free(&result->streams[i]);
	}
	return result->fields;
}

/* Takes fields and the output over. */
static void answer_gathered(struct exec *exec, json_t *fields)
{
	struct result *result = xcalloc(1, sizeof(*result));
	bool is_truncated = false;
	size_t bytes = 0;

	*result = (struct result){ fields, .as_base64 = exec->as_base64 };
	for (size_t i = 0; i < ARRAY_SIZE(stream_names); i++) {
		struct ends *kept = &exec->streams[i].bytes;

		is_truncated |= exec->streams[i].has_gap || kept->left_out;
		bytes += kept->head.len + kept->tail.len;
		result->streams[i] = *kept;
		*kept = (struct ends){ 0 };
		json_object_set_new(fields, stream_names[i], json_null()); /* its place */
		if (exec->end_of_wait)
			json_object_set_new(
				fields, offset_names[i],
				json_integer(MIN(exec->streams[i].next_offset, INT64_MAX)));
	}
	if (exec->end_of_wait)
		json_object_set_new(fields, "running", json_boolean(!given(fields, "exitCode")));
	json_object_set_new(fields, "truncated", json_boolean(is_truncated));
	json_object_set_new(fields, "commandId", json_string(exec->id));
	call_give_from(exec->request.call, result_to_json, result, bytes);
}

static void on_end_of_wait(evutil_socket_t fd, short what, void *context)
{
	struct exec *exec = context;

	answer_gathered(exec, json_object());
	agent_request_end(&exec->request);
}

static bool on_exited(struct exec *exec, const struct wire_frame *frame)
{
	struct call *call = exec->request.call;
	json_t *ending = command_exit_to_json(frame);

	if (!ending)
		return false;

	json_t *result = json_pack("{ss*}", "type", exec->wants_events ? "exit" : NULL);

	json_object_update_new(result, ending);
	if (exec->wants_events) {
		call_event(call, result);
		call_end(call);
	} else {
		answer_gathered(exec, result);
	}

	if (exec->opens_terminal || exec->attaches)
		access_rows_forget_shell(call->core->store, exec->id, exec->request.sandbox.id);
	agent_request_end(&exec->request);
	return true;
}

static void on_frame(struct agent_request *request, const struct wire_frame *frame)
{
	struct exec *exec = container_of(request, struct exec, request);

	if (!exec->started && frame->type == WIRE_OK)
		on_started(exec, frame);
	else if (!exec->started || !((frame->type == WIRE_OUTPUT && on_output(exec, frame)) ||
				     (frame->type == WIRE_EXIT && on_exited(exec, frame))))
		agent_request_fail_on_nonsense(request);
}

static void on_free(struct agent_request *request)
{
	struct exec *exec = container_of(request, struct exec, request);

	for (size_t i = 0; i < ARRAY_SIZE(exec->streams); i++)
		ends_free(&exec->streams[i].bytes);
	if (exec->end_of_wait)
		event_free(exec->end_of_wait);
}

/* The request has not been sent yet. */
static void on_connected(struct agent_request *request)
{
	struct exec *exec = container_of(request, struct exec, request);
	struct error err;

	if (exec->opens_terminal && !request->owns_sandbox &&
	    access_rows_note(request->call->core->store, &request->call->caller, ACCESS_SHELL,
			     exec->id, request->sandbox.id, &err) < 0) {
		call_fail(request->call, &err);
		agent_request_end(request);
	}
}

static void on_refused(struct agent_request *request, const char *message)
{
	struct exec *exec = container_of(request, struct exec, request);

	if (exec->opens_terminal && !exec->started)
		access_rows_forget_shell(request->call->core->store, exec->id, request->sandbox.id);
	if (text_after(message, "\"cwd\" ") || text_after(message, "\"user\" "))
		call_refuse(request->call, FAULT_INVALID, "%s", message);
}

static struct exec *new_exec(const struct call *call, enum wire_type type)
{
	static const struct agent_request_ops ops = { on_frame, on_connected,
						      .on_refused = on_refused,
						      .on_free = on_free };
	struct exec *exec = xcalloc(1, sizeof(*exec));

	exec->request.ops = &ops;
	exec->wants_events = call->wants_events;
	exec->gathered_max = number_or(call->input, "maxOutputBytes", GATHERED_MAX);
	exec->as_base64 = text_equal(text_field(call->input, "encoding"), "base64");
	wire_begin(&exec->request.frames, type);
	return exec;
}

static void put_arguments(struct call *call, json_t *argv, struct buffer *frame)
{
	json_t *item;
	size_t index;

	json_array_foreach(argv, index, item) {
		autobuffer struct buffer bytes = { 0 };

		if (!bytes_from_json(item, &bytes) || strlen(buffer_text(&bytes)) != bytes.len)
			call_refuse_field(call, "argv",
					  "has a \"base64\" that is not that, or holds a NUL");
		wire_put_text(frame, WIRE_TAG_ARG, buffer_text(&bytes));
	}
}

static void put_input(struct call *call, struct buffer *frame, bool as_base64)
{
	const char *input = given_text(call->input, "input");
	autobuffer struct buffer bytes = { 0 };

	if (!input)
		return;
	if (!as_base64)
		buffer_append(&bytes, input, strlen(input));
	else if (!base64_decode(&bytes, input, strlen(input)))
		call_refuse_field(call, "input", "must be base64, as \"encoding\" says");
	wire_put(frame, WIRE_TAG_DATA, bytes.data, bytes.len);
}

/* It may refuse the call. Starting the request then only ends it. */
static struct agent_request *read_command(struct call *call, json_t *argv, bool detached)
{
	json_t *terminal = given(call->input, "terminal");
	struct exec *exec = new_exec(call, terminal ? WIRE_EXEC_TERMINAL : WIRE_EXEC);
	struct buffer *frames = &exec->request.frames;
	bool gives_id = detached || exec->wants_events;
	bool open_stdin = flag_or(call->input, "openStdin", terminal && gives_id);
	struct error err;

	exec->detached = detached;
	exec->request.reports_progress = !detached;
	exec->opens_terminal = terminal;
	exec->timeout_ms = number_field(call->input, "timeoutMs");
	copy_text(exec->id, text_field(call->input, "commandId"));
	if (!*exec->id)
		random_hex(exec->id, COMMAND_ID_DIGITS);
	wire_put_text(frames, WIRE_TAG_ID, exec->id);
	put_arguments(call, argv, frames);
	put_input(call, frames, exec->as_base64);
	if (spec_require_small_env(given(call->input, "env"), &err) < 0)
		call_fail(call, &err);
	else
		grant_put_env(frames, given(call->input, "env"));
	wire_put_text(frames, WIRE_TAG_CWD, given_text(call->input, "cwd"));
	wire_put_text(frames, WIRE_TAG_USER, given_text(call->input, "user"));
	wire_put_number(frames, WIRE_TAG_TIMEOUT_MS, exec->timeout_ms);
	wire_put_number(frames, WIRE_TAG_STDIN, open_stdin);
	wire_put_number(frames, WIRE_TAG_DETACH, detached);
	if (given(call->input, "asE2b"))
		wire_put_number(frames, WIRE_TAG_AS_E2B, 1);
	if (terminal)
		terminal_size_put(terminal, frames);
	wire_end(frames, 0);
	if (open_stdin && !gives_id)
		call_refuse_field(
			call, "openStdin",
			"needs \"Accept: application/x-ndjson\", which gives the command's id");
	if (frames->len > WIRE_PAYLOAD_MAX)
		call_refuse_field(call, "argv", "and the other fields exceed 2 MiB together");
	return &exec->request;
}

void op_exec(struct call *call)
{
	agent_request_start(read_command(call, given(call->input, "argv"), false), call);
}

void op_start_command(struct call *call)
{
	agent_request_start(read_command(call, given(call->input, "argv"), true), call);
}

void op_run(struct call *call)
{
	struct sandbox_row row = { 0 };

	new_row_read(call, given(call->input, "sandbox"), &row);

	autojson json_t *argv =
		json_incref(given(call->input, "argv")) ?: spec_main_command(&row.spec);
	struct agent_request *request = read_command(call, argv, false);

	if (!json_array_size(argv))
		call_refuse_field(call, "argv",
				  "is needed, since the image %s has no entrypoint or command",
				  row.spec.image);
	request->sandbox = row;
	agent_request_start_in_new_sandbox(request, call);
}

void op_get_command_output(struct call *call)
{
	struct exec *exec = new_exec(call, WIRE_ATTACH);
	struct buffer *frames = &exec->request.frames;

	exec->attaches = true;
	if (given(call->input, "waitMs"))
		exec->end_of_wait = timer_new(on_end_of_wait, exec);
	copy_text(exec->id, text_field(call->input, "command"));
	wire_put_text(frames, WIRE_TAG_ID, exec->id);
	for (size_t i = 0; i < ARRAY_SIZE(offset_names); i++) {
		exec->streams[i].next_offset = number_field(call->input, offset_names[i]);
		wire_put_number(frames, WIRE_TAG_STDOUT_OFFSET + i, exec->streams[i].next_offset);
	}
	wire_end(frames, 0);
	agent_request_start(&exec->request, call);
}
