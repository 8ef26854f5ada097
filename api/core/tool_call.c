#include "api/core/tool_call.h"

#include "api/base/aside.h"
#include "api/core/callers.h"

struct tool_call {
	struct tool_request request;
	struct call *call;   /* NULL once it is over */
	struct event *timer; /* for all that must not happen from within the call */
	struct buffer sent, received;
	bool has_sent, is_json, is_cancelled;
	const char *code;
	char *message;

	struct aside aside;
	json_t *value;
	char *text;
};

bool code_may_call(const struct core *core, const struct operation *operation)
{
	return operation->traits & TRAIT_FOR_CODE ||
	       json_object_get(core->settings->mcp_operations, operation->id);
}

static void note_failure(struct tool_call *tool, const char *code, char *message)
{
	free(tool->message);
	tool->code = code;
	tool->message = message;
}

static void on_write(struct call *call, const char *type, const void *data, size_t len)
{
	struct tool_call *tool = call->front_context;
	size_t max = tool->request.answer_max;

	if (tool->received.len + len <= max) {
		buffer_append(&tool->received, data, len);
		return;
	}
	note_failure(tool, "answer_too_large",
		     xasprintf("the answer exceeds the limit of %zu KiB; ask for less",
			       (size_t)(max / KIB)));
	timer_set(tool->timer, 0);
}

static void on_end(struct call *call)
{
	struct tool_call *tool = call->front_context;

	tool->call = NULL;
	timer_set(tool->timer, 0);
}

static void on_give(struct call *call, unsigned status, struct buffer *json)
{
	((struct tool_call *)call->front_context)->is_json = true;
	on_write(call, "", json ? json->data : "null", json ? json->len : strlen("null"));
	on_end(call);
}

static void on_fail(struct call *call, const struct failure *failure)
{
	note_failure(call->front_context,
		     failure->fault == FAULT_MALFORMED ? "invalid_input"
						       : fault_code(failure->fault),
		     xstrdup(failure->message));
	on_end(call);
}

static void on_cut(struct call *call)
{
	note_failure(call->front_context, fault_code(FAULT_UNAUTHORIZED),
		     xstrdup("the key has ended in the meantime"));
	on_end(call);
	call_abandon(call, 0);
}

static void on_hold_body(struct call *call, bool hold)
{
	struct tool_call *tool = call->front_context;

	if (!hold && call->operation->traits & TRAIT_STREAMS_BODY)
		timer_set(tool->timer, 0);
}

static bool is_congested(const struct call *call)
{
	return false;
}

static json_t *describe_client(const struct call *call)
{
	const struct call *outer = ((struct tool_call *)call->front_context)->request.outer;

	return outer->front->describe_client(outer);
}

static void free_tool(struct tool_call *tool)
{
	event_free(tool->timer);
	buffer_free(&tool->sent);
	buffer_free(&tool->received);
	json_decref(tool->value);
	free(tool->message);
	free(tool->text);
	free(tool);
}

void tool_call_cancel(struct tool_call *tool)
{
	if (tool && tool->call)
		call_abandon(tool->call, 0);
	if (tool && tool->aside.work)
		tool->is_cancelled = true;
	else if (tool)
		free_tool(tool);
}

static void read_answer(struct aside *aside)
{
	struct tool_call *tool = container_of(aside, struct tool_call, aside);
	const char *text = buffer_text(&tool->received);

	if (tool->code)
		return;
	tool->value = tool->is_json ? json_from_any(text, tool->received.len, NULL)
				    : bytes_to_json(text, tool->received.len);
	tool->text = json_dumps(tool->value, JSON_COMPACT | JSON_ENCODE_ANY);
	if (!tool->text)
		note_failure(tool, "answer_too_large", xstrdup("the answer is nested too deeply"));
}

static void hand_over(struct aside *aside)
{
	struct tool_call *tool = container_of(aside, struct tool_call, aside);

	if (!tool->is_cancelled)
		tool->request.on_answer(tool->request.context,
					&(struct tool_answer){ tool->code, tool->message,
							       &tool->received, tool->value,
							       tool->text });
	free_tool(tool);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct tool_call *tool = context;

	if (tool->call && !tool->code) {
		bool had_sent = tool->has_sent;

		tool->has_sent = true;
		if (!had_sent)
			call_take_body(tool->call, true);
		return;
	}
	if (tool->call)
		call_abandon(tool->call, 0);
	tool->call = NULL;
	evtimer_del(tool->timer);
	tool->aside = (struct aside){ read_answer, .done = hand_over };
	aside_start(&tool->aside, tool->received.len);
}

/* Takes the two fields out of input. It answers if it gives false. */
static bool take_body(struct tool_call *tool, json_t *input)
{
	json_t *text = given(input, "content"), *encoded = given(input, "contentBase64");

	if ((text && !json_is_string(text)) || (encoded && !json_is_string(encoded)) ||
	    (json_string_length(text) && json_string_length(encoded)))
		return call_refuse(
			tool->call, FAULT_MALFORMED,
			"give \"content\" or \"contentBase64\" as a string, and not both");
	buffer_append(&tool->sent, text_field(input, "content"), json_string_length(text));
	if (!base64_decode(&tool->sent, text_field(input, "contentBase64"),
			   json_string_length(encoded)))
		return call_refuse(tool->call, FAULT_MALFORMED, "\"contentBase64\" must be base64");
	json_object_del(input, "content");
	json_object_del(input, "contentBase64");
	return true;
}

struct tool_call *tool_call_start(const struct tool_request *request)
{
	static const struct front front = { on_give,	  on_write,
					    on_end,	  on_fail,
					    on_cut,	  on_hold_body,
					    is_congested, .describe_client = describe_client };
	struct tool_call *tool = xcalloc(1, sizeof(*tool));
	const struct call *outer = request->outer;
	struct call *call = call_new(outer->core, request->operation, NULL, &front, tool);
	autojson json_t *input = json_copy(request->input);
	struct error err = { FAULT_UNAUTHORIZED, "the key has ended in the meantime" };

	*tool = (struct tool_call){ *request, call, .timer = timer_new(on_due, tool) };
	memcpy(call->peer, outer->peer, sizeof(call->peer));
	call->body = &tool->sent;
	call->extra = json_incref(request->extra);
	call->is_follow_up = request->is_follow_up;
	if (caller_from_key_id(call->core, outer->caller.key.id, &call->caller, &err) <= 0) {
		call_fail(call, &err);
		return tool;
	}
	call->caller.is_tool = true;
	call->caller.leaves = call->core->settings->mcp_allow;
	if ((!(request->operation->traits & TRAIT_STREAMS_BODY) || take_body(tool, input)) &&
	    (request->operation->traits & TRAIT_PUBLIC || call_admit(call)))
		call_run(call, json_incref(input));
	return tool;
}
