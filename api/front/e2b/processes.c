/* E2B's service for processes. Its clients know a command by its pid, and so does the agent. */
#include <signal.h>

#include "api/front/e2b/connect.h"
#include "api/front/e2b/entries.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/routes.h"
#include "api/front/e2b/step.h"

#define TIMEOUT_MS_MAX UINT64_C(315360000000)

/* message has a "process". */
static json_t *command_of(const struct request *request, const json_t *message)
{
	return json_pack("{ss so}", "sandbox", request->sandbox, "command",
			 json_sprintf(WIRE_ID_OF_PID "%lld",
				      number_field(given(message, "process"), "pid")));
}

static json_t *size_of(const json_t *terminal)
{
	const json_t *size = given(terminal, "size");

	return size ? json_pack("{sI sI}", "columns", number_field(size, "cols") ?: 1, "rows",
				number_field(size, "rows") ?: 1)
		    : NULL;
}

static json_t *ending_of(const json_t *event)
{
	int signal = (int)number_field(event, "signal");
	json_t *status = signal ? json_sprintf("signal: %s", signal == SIGKILL ? "killed" : signal == SIGTERM ? "terminated" : sigabbrev_np(signal) ?: "unknown") : json_sprintf("exit status %lld", number_field(event, "exitCode"));

	return json_pack("{sI sb so sO*}", "exitCode",
			 signal ? -1 : number_field(event, "exitCode"), "exited", !signal, "status",
			 status, "error", number_field(event, "exitCode") ? status : NULL);
}

/* NULL for one that E2B has no word for. */
static json_t *translate(const json_t *event, bool has_terminal)
{
	const char *type = text_field(event, "type");

	if (json_is_null(event))
		return json_pack("{s{}}", "keepalive");
	if (text_equal(type, "started"))
		return json_pack("{s{sI}}", "start", "pid", number_field(event, "pid"));
	if (given(event, "data"))
		return json_pack("{s{sO}}", "data", has_terminal ? "pty" : type,
				 given(event, "data"));
	return text_equal(type, "exit") ? json_pack("{so}", "end", ending_of(event)) : NULL;
}

static void follow(struct request *request, struct step *step, bool has_terminal)
{
	for (;;) {
		autojson json_t *event = step_next_event(
			step, request_has_begun(request) ? connect_next_sign_of_life(request)
							 : UINT64_MAX);

		if (flag_or(event, "timedOut", false))
			request_refuse(request, 504, "the command was killed at its timeout");
		if (!event || request->refusal.status)
			break;

		json_t *message = translate(event, has_terminal);

		if (message && !connect_send(request, json_pack("{so}", "event", message)))
			return;
	}
	if (!request->refusal.status)
		connect_end(request);
}

/* As at E2B, the call's time limit is the command's too. */
void e2b_start(struct request *request)
{
	const json_t *process = given(request->input, "process"),
		     *terminal = given(request->input, "pty");
	json_t *argv = json_pack("[O]", given(process, "cmd"));
	uint64_t timeout_ms = 0;
	autostep struct step step;

	json_array_extend(argv, given(process, "args"));
	text_to_number(text_field(request->headers, "connect-timeout-ms"), TIMEOUT_MS_MAX,
		       &timeout_ms);
	step_open(&step, request, "exec",
		  json_pack("{ss so sO* ss* so* so* sb so*}", "sandbox", request->sandbox, "argv",
			    argv, "env", given(process, "envs"), "cwd",
			    text_or_null(text_field(process, "cwd")), "user", connect_user(request),
			    "timeoutMs", timeout_ms ? json_integer(timeout_ms) : NULL, "openStdin",
			    terminal || flag_or(request->input, "stdin", true), "terminal",
			    size_of(terminal)),
		  entries_as_e2b());
	follow(request, &step, terminal);
}

/* It gets what is written from now on. */
void e2b_attach(struct request *request)
{
	autojson json_t *command =
		ask_with(request, "getCommand", command_of(request, request->input), NULL);
	autostep struct step step = { 0 };

	if (!command)
		return;
	step_open(&step, request, "getCommandOutput",
		  json_pack("{ss sO sO sO}", "sandbox", request->sandbox, "command",
			    given(command, "id"), "stdoutOffset", given(command, "stdoutBytes"),
			    "stderrOffset", given(command, "stderrBytes")),
		  NULL);
	if (succeeds(step_next_event(&step, UINT64_MAX)) &&
	    connect_send(request, json_pack("{s{s{sI}}}", "event", "start", "pid",
					    number_field(command, "pid"))))
		follow(request, &step, flag_or(command, "terminal", false));
}

void e2b_list_processes(struct request *request)
{
	autojson json_t *listed = ask_with(request, "listCommands",
					   json_pack("{ss}", "sandbox", request->sandbox),
					   entries_as_e2b()),
			*processes = json_array();
	json_t *command;
	size_t i;

	json_array_foreach(given(listed, "commands"), i, command) {
		autojson json_t *args = json_copy(given(command, "argv")),
				*program = json_incref(json_array_get(args, 0));

		json_array_remove(args, 0);
		if (given(command, "pid"))
			json_array_append_new(processes, json_pack("{sO s{sO* sO sO* sO*}}", "pid",
								   given(command, "pid"), "config",
								   "cmd", program, "args", args,
								   "envs", given(command, "env"),
								   "cwd", given(command, "cwd")));
	}
	if (listed)
		request_answer(request, 200, json_pack("{sO}", "processes", processes));
}

/* Takes fields over. */
static void tell(struct request *request, const char *operation, json_t *fields)
{
	json_object_update_new(fields, command_of(request, request->input));
	if (succeeds(ask_with(request, operation, fields, NULL)))
		request_answer(request, 200, json_object());
}

void e2b_resize(struct request *request)
{
	tell(request, "resizeTerminal", size_of(given(request->input, "pty")));
}

void e2b_signal(struct request *request)
{
	tell(request, "signalCommand",
	     json_pack("{si}", "signal",
		       text_equal(text_field(request->input, "signal"), "SIGNAL_SIGKILL")
			       ? SIGKILL
			       : SIGTERM));
}

/* selecting has a "process", and input may be NULL. */
static bool write_input(struct request *request, const json_t *selecting, const json_t *input,
			bool closes)
{
	const char *encoded = given_text(input, "stdin") ?: text_field(input, "pty");
	autojson json_t *command = command_of(request, selecting);
	autobuffer struct buffer bytes = { 0 };
	autostep struct step step = { 0 };

	if (!base64_decode(&bytes, encoded, strlen(encoded)))
		return request_refuse(request, 400, "the input must be base64");
	json_object_set_new(command, "close", json_boolean(closes));
	step_open(&step, request, "writeCommandInput", json_incref(command), NULL);
	step_send(&step, bytes.data, bytes.len, true);
	return succeeds(step_answer(&step));
}

void e2b_send_input(struct request *request)
{
	if (write_input(request, request->input, given(request->input, "input"), false))
		request_answer(request, 200, json_object());
}

void e2b_close_input(struct request *request)
{
	if (write_input(request, request->input, NULL, true))
		request_answer(request, 200, json_object());
}

void e2b_stream_input(struct request *request)
{
	autojson json_t *first = connect_receive(request);

	if (request->refusal.status || !e2b_check(request, "firstInput", first ?: json_null()) ||
	    !write_input(request, given(first, "start"), NULL, false))
		return;
	for (;;) {
		autojson json_t *message = connect_receive(request);

		if (!message)
			break;
		/* Each message counts as a request. */
		request->has_been_counted = false;
		if (!e2b_check(request, "furtherInput", message) ||
		    !write_input(request, given(first, "start"),
				 given(given(message, "data"), "input"), false))
			return;
	}
	if (!request->refusal.status && connect_send(request, json_object()))
		connect_end(request);
}
