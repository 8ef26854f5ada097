/* Running a command and following its output: as events, or gathered into one result. */
#include <stdio.h>

#include "api/auth/access.h"
#include "api/routes/agent_request.h"
#include "api/routes/bytes_json.h"
#include "api/routes/command_json.h"
#include "api/routes/terminal_size.h"
#include "api/sandbox/agent_call.h"
#include "lib/base/alloc.h"
#include "lib/base/ends.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define ARGS_MAX 16384
#define INPUT_MAX MIB
#define TIMEOUT_MS_MAX (UINT64_C(30) * 24 * 3600 * 1000)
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
	struct agent_request call;
	char id[WIRE_ID_MAX + 1];
	uint64_t timeout_ms, gathered_max;
	bool wants_events, as_base64, detached, started;
	bool opens_terminal, attaches;
	struct gathered streams[2];
};

static const char *const stream_names[] = { "stdout", "stderr" };

static void on_started(struct exec *exec)
{
	struct agent_request *call = &exec->call;

	if (exec->detached) {
		answer_json(call->exchange, 201, json_pack("{ss}", "id", exec->id));
		agent_request_end(call);
		return;
	}
	exec->started = true;
	/* The agent enforces the timeout. This is for one that does not. */
	agent_link_set_timeout(call->link,
			       exec->timeout_ms ? exec->timeout_ms + AGENT_TIMEOUT_MS : 0);
	if (exec->wants_events)
		answer_event(call->exchange, json_pack("{ss ss ss}", "type", "started", "sandboxId",
						       call->sandbox.id, "commandId", exec->id));
}

static bool on_output(struct exec *exec, const struct wire_frame *frame)
{
	uint64_t stream = wire_get_number(frame, WIRE_TAG_STREAM) - 1;
	uint64_t offset = wire_get_number(frame, WIRE_TAG_OFFSET);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);
	struct exchange *exchange = exec->call.exchange;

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
		answer_event(exchange, json_pack("{ss ss sI sI}", "type", "gap", "stream",
						 stream_names[stream], "offset", expected, "length",
						 missing));
	answer_event(exchange,
		     json_pack("{ss sI so}", "type", stream_names[stream], "offset",
			       (json_int_t)offset, "data", json_base64(data.data, data.len)));
	agent_link_hold(exec->call.link, exchange_is_congested(exchange));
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
	}
	json_object_set_new(fields, "truncated", json_boolean(is_truncated));
	json_object_set_new(fields, "commandId", json_string(exec->id));
	answer_json_from(exec->call.exchange, 200, result_to_json, result, bytes);
}

static bool on_exited(struct exec *exec, const struct wire_frame *frame)
{
	struct exchange *exchange = exec->call.exchange;
	json_t *ending = command_exit_to_json(frame);

	if (!ending)
		return false;

	json_t *result = json_pack("{ss*}", "type", exec->wants_events ? "exit" : NULL);

	json_object_update_new(result, ending);
	if (exec->wants_events) {
		answer_event(exchange, result);
		exchange_finish(exchange);
	} else {
		answer_gathered(exec, result);
	}
	exchange_send_now(exchange);
	if (exec->opens_terminal || exec->attaches)
		access_forget_shell(exec->call.daemon->db, exec->id, exec->call.sandbox.id);
	agent_request_end(&exec->call);
	return true;
}

static void on_frame(struct agent_request *call, const struct wire_frame *frame)
{
	struct exec *exec = container_of(call, struct exec, call);

	if (!exec->started && frame->type == WIRE_OK)
		on_started(exec);
	else if (!exec->started || !((frame->type == WIRE_OUTPUT && on_output(exec, frame)) ||
				     (frame->type == WIRE_EXIT && on_exited(exec, frame))))
		agent_request_fail_on_nonsense(call);
}

static void on_free(struct agent_request *call)
{
	struct exec *exec = container_of(call, struct exec, call);

	for (size_t i = 0; i < ARRAY_SIZE(exec->streams); i++)
		ends_free(&exec->streams[i].bytes);
}

/* The request has not been sent yet. */
static void on_connected(struct agent_request *call)
{
	struct exec *exec = container_of(call, struct exec, call);
	struct error err;

	if (exec->opens_terminal && !call->owns_sandbox &&
	    access_note(call->daemon->db, call->exchange, ACCESS_SHELL, exec->id, call->sandbox.id,
			&err) < 0) {
		answer_failure(call->exchange, &err);
		agent_request_end(call);
	}
}

static struct exec *new_exec(const struct request *request, struct fields *f)
{
	static const struct agent_request_ops ops = { on_frame, on_connected, .on_free = on_free };
	struct exec *exec = xcalloc(1, sizeof(*exec));

	exec->call.ops = &ops;
	exec->wants_events = client_wants_events(request->exchange);
	exec->gathered_max = GATHERED_MAX;
	exec->as_base64 =
		fields_choice(f, "encoding", (const char *const[]){ "utf8", "base64", NULL });
	return exec;
}

static void put_arguments(struct fields *f, struct buffer *frame)
{
	json_t *argv = fields_array(f, "argv", ARGS_MAX), *item;
	size_t index;

	fields_require(f, "argv");
	if (!json_array_size(argv))
		fields_fail(f, "argv", "needs at least the program to run");
	json_array_foreach(argv, index, item) {
		autobuffer struct buffer bytes = { 0 };

		if (bytes_from_json(item, &bytes))
			wire_put_text(frame, WIRE_TAG_ARG, buffer_text(&bytes));
		else
			fields_fail(f, "argv", "must hold strings, or {\"base64\": ...} for bytes");
	}
}

static void put_terminal(struct fields *f, json_t *terminal, struct buffer *frame)
{
	struct error err;
	struct fields size = fields_begin(terminal, &err);

	terminal_size_put(&size, frame);
	if (fields_finish(&size) < 0)
		fields_fail(f, "terminal", "is wrong: %.300s", err.text);
}

static void put_input(struct fields *f, struct buffer *frame, bool as_base64)
{
	const char *input = fields_string(f, "input", INPUT_MAX);
	autobuffer struct buffer bytes = { 0 };

	if (!input)
		return;
	if (!as_base64)
		buffer_append(&bytes, input, strlen(input));
	else if (!base64_decode(&bytes, input, strlen(input)))
		fields_fail(f, "input", "must be base64, as \"encoding\" says");
	wire_put(frame, WIRE_TAG_DATA, bytes.data, bytes.len);
}

/* Answers and gives NULL if the fields are not in order. */
static struct exec *parse_command(struct request *request, struct fields *f, bool detached)
{
	struct exec *exec = new_exec(request, f);
	struct buffer *frames = &exec->call.frames;
	json_t *terminal = fields_object(f, "terminal");
	/* A type of its own, since an older agent would pass over a tag and give pipes instead. */
	size_t frame = wire_begin(frames, terminal ? WIRE_EXEC_TERMINAL : WIRE_EXEC);
	bool gives_id = detached || exec->wants_events;
	bool open_stdin = fields_bool(f, "openStdin", terminal && gives_id);

	exec->detached = detached;
	exec->opens_terminal = terminal;
	exec->gathered_max = fields_number(f, "maxOutputBytes", 2, GATHERED_MAX, GATHERED_MAX);
	random_hex(exec->id, COMMAND_ID_DIGITS);
	exec->timeout_ms = fields_number(f, "timeoutMs", 1, TIMEOUT_MS_MAX, 0);
	wire_put_text(frames, WIRE_TAG_ID, exec->id);
	put_arguments(f, frames);
	put_input(f, frames, exec->as_base64);
	agent_put_env(frames, fields_env(f));
	wire_put_text(frames, WIRE_TAG_CWD, fields_string(f, "cwd", 4095));
	wire_put_text(frames, WIRE_TAG_USER, fields_string(f, "user", 255));
	wire_put_number(frames, WIRE_TAG_TIMEOUT_MS, exec->timeout_ms);
	wire_put_number(frames, WIRE_TAG_STDIN, open_stdin);
	wire_put_number(frames, WIRE_TAG_DETACH, detached);
	if (terminal)
		put_terminal(f, terminal, frames);
	wire_end(frames, frame);
	if (open_stdin && !gives_id)
		fields_fail(f, "openStdin",
			    "needs \"Accept: application/x-ndjson\", which gives the command's id");
	if (frames->len > WIRE_PAYLOAD_MAX)
		fields_fail(f, "argv", "and the other fields exceed 2 MiB together");
	if (request_fields_ok(request, f))
		return exec;
	agent_request_end(&exec->call);
	return NULL;
}

static void start_command(struct request *request, bool detached)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	struct exec *exec = parse_command(request, &f, detached);

	if (exec)
		agent_request_start(&exec->call, request);
}

void route_exec(struct request *request)
{
	start_command(request, false);
}

void route_start_command(struct request *request)
{
	start_command(request, true);
}

void route_run(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	json_t *sandbox = fields_object(&f, "sandbox");
	struct exec *exec = parse_command(request, &f, false);

	if (exec)
		agent_request_start_in_new_sandbox(&exec->call, request, sandbox);
}

void route_attach(struct request *request)
{
	static const char *const offset_names[] = { "stdoutOffset", "stderrOffset" };
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct exec *exec = new_exec(request, &f);
	struct buffer *frames = &exec->call.frames;
	size_t frame = wire_begin(frames, WIRE_ATTACH);

	exec->attaches = true;
	snprintf(exec->id, sizeof(exec->id), "%.*s", WIRE_ID_MAX, request->params[1]);
	wire_put_text(frames, WIRE_TAG_ID, exec->id);
	for (size_t i = 0; i < ARRAY_SIZE(offset_names); i++) {
		exec->streams[i].next_offset = fields_number(&f, offset_names[i], 0, INT64_MAX, 0);
		wire_put_number(frames, WIRE_TAG_STDOUT_OFFSET + i, exec->streams[i].next_offset);
	}
	wire_end(frames, frame);
	if (!text_is_name(request->params[1], WIRE_ID_MAX, "-_"))
		fields_fail(&f, "commandId", "is not the id of a command");
	agent_request_start_if_valid(&exec->call, request, &f);
}
