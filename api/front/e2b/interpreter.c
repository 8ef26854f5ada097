/* The routes of E2B's code interpreter, on ours. */
#include "api/core/lifecycle/sandbox.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/step.h"

/* Its clients expect a string's own text, without the quotes that a language shows. */
static json_t *result_of(const json_t *event)
{
	json_t *result = json_copy(given(event, "result"));
	const char *text = text_field(result, "text");
	size_t len = strlen(text);

	if (len >= 2 && strchr("'\"", *text) && text[len - 1] == *text)
		json_object_set_new(result, "text", json_stringn(text + 1, len - 2));
	json_object_update_new(result, json_pack("{ss sb}", "type", "result", "is_main_result",
						 flag_or(result, "main", false)));
	json_object_del(result, "main");
	return result;
}

/* Takes the value over. */
static bool send_line(struct request *request, json_t *value)
{
	autobuffer struct buffer line = write_json(value);

	return request_send(request, line.data, line.len);
}

static void send_ending(struct request *request, const json_t *event)
{
	json_t *error = json_copy(given(event, "error"));

	if (error) {
		json_object_set_new(error, "type", json_string("error"));
		send_line(request, error);
	}
	send_line(request, json_pack("{ss sI}", "type", "number_of_executions", "execution_count",
				     number_field(event, "executionCount")));
	send_line(request, json_pack("{ss}", "type", "end_of_execution"));
	request_finish(request, true);
}

void e2b_execute(struct request *request)
{
	const json_t *input = request->input;
	autostep struct step step;

	step_open(&step, request, "runCode",
		  json_pack("{ss sO sO* sO* sO*}", "sandbox", request->sandbox, "code",
			    given(input, "code"), "context", given(input, "context_id"), "language",
			    given(input, "language"), "env", given(input, "env_vars")),
		  NULL);
	if (!step_await_stream(&step))
		return;
	request_begin(request, "application/json");
	for (json_t *event; request->exchange && (event = step_next_event(&step, UINT64_MAX));
	     json_decref(event)) {
		if (given(event, "text"))
			send_line(request, json_pack("{sO sO sI}", "type", given(event, "stream"),
						     "text", given(event, "text"), "timestamp",
						     (json_int_t)clock_wall_ns()));
		else if (given(event, "result"))
			send_line(request, result_of(event));
		else
			send_ending(request, event);
	}
	/* The status has gone out, so a failure can be told only as the code's own. */
	if (request->exchange && sandbox_runs(request->core, request->sandbox)) {
		autojson json_t *ending = json_pack(
			"{s{ss so ss}}", "error", "name", "UnexpectedEndOfExecution", "value",
			json_from_text(request->refusal.message), "traceback", "");

		send_ending(request, ending);
	}
}

void e2b_create_context(struct request *request)
{
	json_t *context = ask(request, "createCodeContext", "{ss sO* sO*}", "sandbox",
			      request->sandbox, "language", given(request->input, "language"),
			      "cwd", given(request->input, "cwd"));

	if (context)
		request_answer(request, 200, context);
}

void e2b_list_contexts(struct request *request)
{
	autojson json_t *listed =
		ask(request, "listCodeContexts", "{ss}", "sandbox", request->sandbox);

	if (listed)
		request_answer(request, 200, json_incref(given(listed, "contexts")));
}

static void tell_context(struct request *request, const char *operation)
{
	if (succeeds(ask(request, operation, "{ss ss}", "sandbox", request->sandbox, "context",
			 request->in_path[0])))
		request_answer(request, 204, NULL);
}

void e2b_delete_context(struct request *request)
{
	tell_context(request, "deleteCodeContext");
}

void e2b_restart_context(struct request *request)
{
	tell_context(request, "restartCodeContext");
}
