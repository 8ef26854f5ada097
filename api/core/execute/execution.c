/*
 * Code that runs once, in a microVM with no network device. Its runner writes lines of "KIND JSON"
 * on standard output, reads our messages on standard input, and has the logs on standard error. The
 * code can write any line itself, so every limit is kept here.
 */
#include <signal.h>

#include "api/base/aside.h"
#include "api/core/execute/outflow.h"
#include "api/core/guest/agent_request.h"
#include "api/core/guest/command_json.h"
#include "api/core/sandboxes/new_row.h"
#include "api/core/tool_call.h"
#include "api/node/node.h"
#include "lib/base/embed.h"
#include "lib/base/ends.h"

#define IMAGE "code"
#define MEMORY_MIB 512
#define TIMEOUT_MS_DEFAULT 30000
#define CALLS_MAX 100
#define CALL_MAX MIB /* its input, and likewise its answer */
#define VALUE_MAX (256 * KIB)
#define LOGS_MAX (64 * KIB)
#define MESSAGE_MAX (16 * KIB)
#define EXIT_NOT_FOUND 127
/* Moves standard output out of the way, so that whatever the code prints is a log. */
#define REDIRECT "exec \"$@\" 3>&1 1>&2"

EMBED_FILE(javascript_runner, "api/core/execute/runner.cjs")
EMBED_FILE(python_runner, "api/core/execute/runner.py")

struct execution {
	struct agent_request request;
	char command_id[MACHINE_ID_SIZE];
	uint64_t timeout_ms;
	struct event *timer; /* there once the command has started */
	struct buffer line;
	struct ends logs;
	bool has_logged_shortage;
	unsigned calls;
	struct outflow outflow;
	struct long_call *being_read;
	struct tool_call *pending;
	/* One of these is there after the runner's last line. The value is its JSON, as written. */
	struct buffer value;
	json_t *error;
};

/* A call whose line is too long to be read on the loop. */
struct long_call {
	struct aside aside;
	struct execution *execution; /* NULL once it has ended */
	struct buffer line;
	json_t *value;
	json_error_t problem;
};

static json_t *new_error(const char *code, json_t *message)
{
	return json_pack("{ss so}", "code", code, "message", message);
}

/* Takes error over, which is NULL for a success. The execution is gone afterwards. */
static void finish(struct execution *execution, json_t *error)
{
	autobuffer struct buffer logs = ends_join(&execution->logs, true), body = { 0 };

	/* The value is not written anew, which would round its numbers. */
	buffer_printf(&body, "{\"value\":%s,", error ? "null" : buffer_text(&execution->value));

	autojson json_t *rest =
		json_pack("{so? so sb si}", "error", error, "logs",
			  json_from_bytes(buffer_text(&logs), logs.len), "logsTruncated",
			  execution->logs.left_out > 0, "calls", execution->calls);
	autofree char *text = json_dumps(rest, JSON_COMPACT | JSON_EMBED);

	buffer_printf(&body, "%s}\n", text);
	call_give_text(execution->request.call, 200, &body);
	agent_request_end(&execution->request);
}

static json_t *memory_error(void)
{
	return new_error("memory_limit",
			 json_sprintf("the code ran out of its VM's %d MiB of memory", MEMORY_MIB));
}

static void on_time_up(evutil_socket_t fd, short what, void *context)
{
	struct execution *execution = context;

	finish(execution,
	       new_error("time_limit", json_sprintf("the code ran for more than its %llu ms; "
						    "\"timeoutMs\" can give it up to 300000",
						    (unsigned long long)execution->timeout_ms)));
}

/* A message is its length in eight digits, and then its bytes. */
static void put_message(struct buffer *out, const char *text, size_t len)
{
	buffer_printf(out, "%08zu", len);
	buffer_append(out, text, len);
}

static void reply(struct execution *execution, const char *field, const char *json)
{
	autofree char *text = xasprintf("{\"%s\":%s}", field, json);
	autobuffer struct buffer bytes = { 0 };
	struct buffer *frames = &execution->request.frames;

	put_message(&bytes, text, strlen(text));
	for (size_t at = 0; at < bytes.len; at += WIRE_DATA_MAX) {
		size_t frame = wire_begin(frames, WIRE_INPUT);

		wire_put_text(frames, WIRE_TAG_ID, execution->command_id);
		wire_put(frames, WIRE_TAG_DATA, bytes.data + at,
			 MIN(bytes.len - at, WIRE_DATA_MAX));
		wire_end(frames, frame);
	}
	agent_link_send(execution->request.link, frames);
}

static void refuse_call(struct execution *execution, const char *code, const char *message)
{
	autojson json_t *error = new_error(code, json_from_text(message));
	autofree char *text = json_dumps(error, JSON_COMPACT);

	reply(execution, "error", text);
}

static void on_call_answered(void *context, const struct tool_answer *answer)
{
	struct execution *execution = context;

	execution->pending = NULL;
	if (answer->code)
		refuse_call(execution, answer->code, answer->message);
	else
		reply(execution, "value", answer->text);
}

static void make_call(struct execution *execution, const char *id, json_t *input)
{
	struct call *outer = execution->request.call;
	struct tool_request request = { outer,	  operation_named(id), input,
					CALL_MAX, on_call_answered,    .context = execution };
	const char *leak;
	struct error err;

	if (!request.operation) {
		error_set(&err, 0,
			  "there is no operation \"%.100s\"; the tool \"search\" finds them", id);
		refuse_call(execution, "unknown_operation", err.text);
	} else if (!code_may_call(outer->core, request.operation)) {
		error_set(&err, 0,
			  "%s is not on the allow-list; the operator can add to that with the "
			  "setting \"mcp-operations\"",
			  id);
		refuse_call(execution, "operation_not_allowed", err.text);
	} else if ((leak = outflow_judge(&execution->outflow, outer, request.operation, input))) {
		refuse_call(execution, "operation_not_allowed", leak);
	} else {
		execution->pending = tool_call_start(&request);
	}
}

static json_t *frame_error(const char *why)
{
	return new_error("bad_frame",
			 json_sprintf("the guest sent %s; use api.call and return", why));
}

/* This and the next few give the error that ends the execution at once, or NULL. */
static json_t *take_call(struct execution *execution, json_t *call)
{
	json_t *id = json_object_get(call, "operationId"), *input = json_object_get(call, "input");

	if (!json_exact_text(id) || !input || json_object_size(call) != 2)
		return frame_error("a call that is not just an operationId and an input");
	/* Otherwise the answers would pile up in the daemon's memory. */
	if (agent_link_is_congested(execution->request.link))
		return frame_error("a call before it had read the last answer");
	if (execution->calls == CALLS_MAX)
		return new_error("call_limit",
				 json_sprintf("the code made more than %d calls", CALLS_MAX));
	execution->calls++;
	make_call(execution, json_string_value(id), input);
	return NULL;
}

static json_t *parse_line(const struct buffer *line, json_error_t *problem)
{
	const char *start = buffer_text(line), *text = strchrnul(start, ' ');

	return json_from_any(text, line->len - (text - start), problem);
}

static void read_long_call(struct aside *aside)
{
	struct long_call *call = container_of(aside, struct long_call, aside);

	call->value = parse_line(&call->line, &call->problem);
}

static void take_long_call(struct aside *aside)
{
	struct long_call *call = container_of(aside, struct long_call, aside);
	struct execution *execution = call->execution;

	if (execution) {
		execution->being_read = NULL;

		json_t *error =
			call->value ? take_call(execution, call->value)
				    : new_error("bad_value", json_from_text(call->problem.text));

		if (error)
			finish(execution, error);
	}
	json_decref(call->value);
	buffer_free(&call->line);
	free(call);
}

static void start_long_call(struct execution *execution)
{
	struct long_call *call = execution->being_read = xcalloc(1, sizeof(*call));

	*call = (struct long_call){ { read_long_call, .done = take_long_call },
				    execution,
				    .line = execution->line };
	execution->line = (struct buffer){ 0 };
	aside_start(&call->aside, call->line.len);
}

static json_t *take_line(struct execution *execution)
{
	const char *line = buffer_text(&execution->line), *text = strchrnul(line, ' ');
	json_error_t problem;

	if (execution->being_read || execution->pending || execution->value.len || execution->error)
		return frame_error("a line out of turn");
	if (text_after(line, "call ") && execution->line.len >= ASIDE_BYTES_MIN) {
		start_long_call(execution);
		return NULL;
	}

	autojson json_t *value = parse_line(&execution->line, &problem);

	if (!value && (text_after(line, "value ") || text_after(line, "call ")))
		return new_error("bad_value", json_from_text(problem.text));
	if (text_after(line, "call "))
		return take_call(execution, value);
	if (text_after(line, "value "))
		buffer_printf(&execution->value, "%s", text + 1);
	else if (text_after(line, "memory "))
		execution->error = memory_error();
	else if (text_after(line, "error ") && json_is_string(value))
		execution->error = new_error("exception", json_incref(value));
	else
		return frame_error("a line that makes no sense");
	return NULL;
}

static json_t *check_line_size(const struct buffer *line)
{
	const char *text = buffer_text(line);

	if (text_after(text, "value "))
		return line->len - strlen("value ") <= VALUE_MAX
			       ? NULL
			       : new_error(
					 "result_limit",
					 json_string(
						 "the value exceeds 256 KiB as JSON; return less"));
	if (text_after(text, "call "))
		return line->len <= CALL_MAX
			       ? NULL
			       : new_error("input_limit",
					   json_string("a call's input exceeds 1 MiB as JSON"));
	return line->len <= 2 * MESSAGE_MAX ? NULL : frame_error("a line that is too long");
}

static json_t *take_lines(struct execution *execution, struct wire_field data)
{
	json_t *error = NULL;

	while (data.len && !error) {
		const char *end = memchr(data.data, '\n', data.len);
		size_t len = end ? (size_t)(end - data.data) : data.len;

		buffer_append(&execution->line, data.data, len);
		data = (struct wire_field){ data.data + len + !!end, data.len - len - !!end };
		error = check_line_size(&execution->line);
		if (end && !error) {
			error = take_line(execution);
			buffer_free(&execution->line);
		}
	}
	return error;
}

static void take_logs(struct execution *execution, struct wire_field data)
{
	static const char shortage[] = "out of memory";

	ends_append(&execution->logs, LOGS_MAX, data.data, data.len);
	execution->has_logged_shortage |= !!memmem(data.data, data.len, shortage, strlen(shortage));
}

static json_t *explain_exit(const struct execution *execution, const json_t *ending)
{
	long long signal = number_field(ending, "signal"),
		  status = number_field(ending, "exitCode");

	/* The first is from the guest's kernel, and the second from Node when its heap is full. */
	if (signal == SIGKILL || (signal && execution->has_logged_shortage))
		return memory_error();
	return new_error("exited",
			 json_sprintf("the interpreter exited with %lld before the code returned%s",
				      status,
				      status == EXIT_NOT_FOUND ? "; if the image \"" IMAGE
								 "\" lacks it, build that again"
							       : ""));
}

static void on_started(struct execution *execution)
{
	execution->timer = timer_new(on_time_up, execution);
	timer_set(execution->timer, execution->timeout_ms);
	agent_link_set_timeout(execution->request.link, 0);
}

static void on_frame(struct agent_request *request, const struct wire_frame *frame)
{
	struct execution *execution = container_of(request, struct execution, request);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);
	bool is_output = execution->timer && frame->type == WIRE_OUTPUT && data.len;
	autojson json_t *ending =
		execution->timer && frame->type == WIRE_EXIT ? command_exit_to_json(frame) : NULL;
	json_t *error;

	if (!execution->timer && frame->type == WIRE_OK)
		on_started(execution);
	else if (ending && execution->value.len)
		finish(execution, NULL);
	else if (ending)
		finish(execution, json_incref(execution->error) ?: explain_exit(execution, ending));
	else if (!is_output)
		agent_request_fail_on_nonsense(request);
	else if (wire_get_number(frame, WIRE_TAG_STREAM) != 1)
		take_logs(execution, data);
	else if ((error = take_lines(execution, data)))
		finish(execution, error);
}

static void on_free(struct agent_request *request)
{
	struct execution *execution = container_of(request, struct execution, request);

	tool_call_cancel(execution->pending);
	if (execution->being_read)
		execution->being_read->execution = NULL;
	if (execution->timer)
		event_free(execution->timer);
	buffer_free(&execution->line);
	ends_free(&execution->logs);
	buffer_free(&execution->value);
	json_decref(execution->error);
}

static void put_command(struct execution *execution, const char *code, bool is_python)
{
	const char *const argv[] = { "sh",
				     "-c",
				     REDIRECT,
				     "sh",
				     is_python ? "python3" : "node",
				     is_python ? "-uc" : "-e",
				     is_python ? python_runner : javascript_runner };
	struct buffer *frames = &execution->request.frames;
	autobuffer struct buffer input = { 0 };
	size_t frame = wire_begin(frames, WIRE_EXEC);

	random_hex(execution->command_id, MACHINE_ID_DIGITS);
	wire_put_text(frames, WIRE_TAG_ID, execution->command_id);
	for (size_t i = 0; i < ARRAY_SIZE(argv); i++)
		wire_put_text(frames, WIRE_TAG_ARG, argv[i]);
	put_message(&input, code, strlen(code));
	wire_put(frames, WIRE_TAG_DATA, input.data, input.len);
	wire_put_number(frames, WIRE_TAG_STDIN, 1);
	wire_end(frames, frame);
}

/* It answers if it gives false. */
static bool has_image(struct call *call)
{
	autoimage struct image_row image = { 0 };
	struct error err;
	int found = image_find(call->core, call->caller.account.serial, IMAGE, &image, &err);

	if (found)
		return found > 0 || call_fail(call, &err);
	return call_refuse(call, FAULT_CONFLICT,
			   "this account has no image \"" IMAGE
			   "\", which has the interpreters; build it first");
}

void op_execute_code(struct call *call)
{
	static const struct agent_request_ops ops = { .on_frame = on_frame, .on_free = on_free };

	if (!has_image(call))
		return;
	struct execution *execution = xcalloc(1, sizeof(*execution));
	struct sandbox_spec *spec = &execution->request.sandbox.spec;
	autojson json_t *options =
		json_pack("{ss si ss sb sb}", "image", IMAGE, "memoryMib", MEMORY_MIB, "network",
			  "none", "noEnv", true, "snapshots", false);

	execution->request.ops = &ops;
	execution->timeout_ms = number_or(call->input, "timeoutMs", TIMEOUT_MS_DEFAULT);
	put_command(execution, text_field(call->input, "code"),
		    text_equal(text_field(call->input, "language"), "python"));
	new_row_read(call, options, &execution->request.sandbox);
	/* It is nobody's, so no tool can reach into it. */
	*spec->tool_key = '\0';
	spec->ttl_ms = 0;
	spec->lacks_network_device = true;
	agent_request_start_in_new_sandbox(&execution->request, call);
}
