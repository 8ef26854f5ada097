#include <signal.h>

#include "api/front/mcp/tools.h"
#include "lib/base/embed.h"

#define TIMEOUT_MS_DEFAULT 60000
#define WAIT_MS_DEFAULT 1000

EMBED_FILE(search_script, "api/front/mcp/search_files.sh")

static json_t *killing_of(const json_t *arguments, const char *command_id)
{
	return json_pack("{sO ss si}", "sandbox", given(arguments, "sandbox"), "command",
			 command_id, "signal", SIGKILL);
}

/* Takes input over. A command outlives its client, so one that is cancelled has to be killed. */
static json_t *run_to_end(struct tool_use *use, json_t *input)
{
	char id[MACHINE_ID_SIZE];

	random_hex(id, MACHINE_ID_DIGITS);
	json_object_set_new(input, "maxOutputBytes", json_integer(TOOL_OUTPUT_MAX));
	json_object_set_new(input, "timeoutMs",
			    json_integer(number_or(input, "timeoutMs", TIMEOUT_MS_DEFAULT)));

	json_t *ending = use_ask_with(use, "exec", input, json_pack("{ss}", "commandId", id));

	if (ending || !use->is_cancelled)
		return ending;
	use_clean_up(use, "signalCommand", killing_of(use->arguments, id));
	return NULL;
}

/* From NAME=value. */
static json_t *variables_to_object(const json_t *pairs)
{
	json_t *variables = json_object();

	for_each_text(pair, pairs) {
		size_t len = strcspn(pair, "=");

		json_object_setn_new(variables, pair, len, json_string(pair + len + 1));
	}
	return variables;
}

json_t *tool_run_command(struct tool_use *use, json_t *arguments)
{
	json_t *input = json_pick(arguments, NAMES("sandbox", "cwd", "user", "input", "timeoutMs")),
	       *answer;

	json_object_set_new(input, "argv",
			    json_pack("[sss]", "sh", "-c", text_field(arguments, "command")));
	json_object_set_new(input, "env", variables_to_object(given(arguments, "env")));
	if (flag_or(arguments, "background", false)) {
		answer = use_ask(use, "startCommand", input);
		return answer ? result_of(json_pack("{sO}", "commandId", given(answer, "id")))
			      : NULL;
	}
	answer = run_to_end(use, input);
	return answer ? result_of(json_pick(answer, NAMES("exitCode", "timedOut", "stdout",
							  "stderr", "truncated")))
		      : NULL;
}

json_t *tool_check_command(struct tool_use *use, json_t *arguments)
{
	json_t *input = json_pick(arguments, NAMES("sandbox", "stdoutOffset", "stderrOffset"));

	/* One that has ended already needs no killing, and any other failure comes again below. */
	if (flag_or(arguments, "kill", false))
		use_ask(use, "signalCommand",
			killing_of(arguments, text_field(arguments, "commandId")));
	json_object_set(input, "command", given(arguments, "commandId"));

	json_t *answer =
		use_ask_with(use, "getCommandOutput", input,
			     json_pack("{sI si}", "waitMs",
				       (json_int_t)number_or(arguments, "waitMs", WAIT_MS_DEFAULT),
				       "maxOutputBytes", (int)TOOL_OUTPUT_MAX));

	return answer ? result_of(json_pick(answer, NAMES("running", "exitCode", "timedOut",
							  "stdout", "stderr", "truncated",
							  "stdoutOffset", "stderrOffset")))
		      : NULL;
}

/* With "./" before it, find cannot take a path for an option. */
static json_t *search_command(const json_t *arguments)
{
	const char *path = given_text(arguments, "path") ?: ".";

	return json_pack("[ssss s+ ss]", "sh", "-c", search_script, "sh",
			 *path == '/' || *path == '.' ? "" : "./", path,
			 given_text(arguments, "name") ?: "*", text_field(arguments, "pattern"));
}

json_t *tool_search_files(struct tool_use *use, json_t *arguments)
{
	json_t *input = json_pick(arguments, NAMES("sandbox", "user"));

	json_object_set_new(input, "argv", search_command(arguments));

	json_t *ending = run_to_end(use, input);

	if (!ending)
		return NULL;
	/* The status does not tell a failure from a search that finds nothing. */
	if (!*text_field(ending, "stdout") && *text_field(ending, "stderr"))
		return result_of_failure("search_failed", text_field(ending, "stderr"));
	return result_of(json_pack("{sO sb}", "matches", given(ending, "stdout"), "truncated",
				   flag_or(ending, "truncated", false) ||
					   flag_or(ending, "timedOut", false)));
}
