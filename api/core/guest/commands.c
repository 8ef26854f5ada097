/* Describing a sandbox's commands. The agent keeps them, so they need no row and outlive us. */
#include "api/core/guest/agent_items.h"
#include "api/core/guest/command_json.h"

/* More than an agent keeps. */
#define COMMANDS_MAX 4096

json_t *command_exit_to_json(const struct wire_frame *frame)
{
	uint64_t code = wire_get_number(frame, WIRE_TAG_EXIT_CODE);
	uint64_t signal = wire_get_number(frame, WIRE_TAG_SIGNAL);

	if (!wire_get(frame, WIRE_TAG_EXIT_CODE).data || code > 255 || signal > 64)
		return NULL;
	uint64_t limit_mib = wire_get_number(frame, WIRE_TAG_MEMORY_LIMIT) / MIB;

	return json_pack("{si so? sb sb so}", "exitCode", (int)code, "signal",
			 signal ? json_integer(signal) : NULL, "timedOut",
			 wire_get_number(frame, WIRE_TAG_TIMED_OUT) != 0, "outOfMemory",
			 limit_mib != 0, "memoryLimitMib", json_from_count(limit_mib));
}

static json_t *command_to_json(struct agent_items *list, const struct wire_frame *item)
{
	autofree char *id = wire_get_text(item, WIRE_TAG_ID);
	json_int_t pid = item_number(item, WIRE_TAG_PID);
	autojson json_t *ending = pid ? json_null() : command_exit_to_json(item);
	autojson json_t *argv = item_arguments(item);

	if (!id || !text_is_name(id, WIRE_ID_MAX, "-_") || !ending || !argv)
		return NULL;
	bool has_settings = given(list->request.call->input, "asE2b");

	return json_pack("{so* so* ss sO ss so? so sb sb sI sI sO}", "cwd",
			 has_settings ? item_text(item, WIRE_TAG_CWD) : NULL, "env",
			 has_settings ? item_pairs(item, WIRE_TAG_ENV) : NULL, "id", id, "argv",
			 argv, "state", pid ? "running" : "exited", "pid",
			 pid ? json_integer(pid) : NULL, "startedAt", item_time(item), "terminal",
			 item_number(item, WIRE_TAG_TERMINAL) != 0, "stdinOpen",
			 item_number(item, WIRE_TAG_STDIN) != 0, "stdoutBytes",
			 item_number(item, WIRE_TAG_STDOUT_OFFSET), "stderrBytes",
			 item_number(item, WIRE_TAG_STDERR_OFFSET), "exit", ending);
}

static json_t *list_to_answer(struct agent_items *list, bool has_more)
{
	return json_pack("{sO sb}", "commands", list->items, "truncated", has_more);
}

static void ask(struct call *call, const struct agent_items_ops *ops, size_t limit)
{
	struct agent_request *request = &agent_items_new(ops, WIRE_LIST_COMMANDS, limit)->request;

	wire_put_text(&request->frames, WIRE_TAG_ID, given_text(call->input, "command"));
	wire_end(&request->frames, 0);
	agent_request_start(request, call);
}

void op_list_commands(struct call *call)
{
	static const struct agent_items_ops ops = { command_to_json, list_to_answer };

	ask(call, &ops, COMMANDS_MAX);
}

void op_get_command(struct call *call)
{
	static const struct agent_items_ops ops = { .to_json = command_to_json };

	ask(call, &ops, 1);
}
