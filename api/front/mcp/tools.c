#include "api/front/mcp/tools.h"

#include "lib/base/ends.h"

#define OUTPUT_MAX (32 * KIB)
#define RESULTS_MAX 20
#define READ_MAX (64 * KIB)
#define COMMAND_TIMEOUT_MS_DEFAULT 60000

struct operation *tool_operation(const json_t *tool)
{
	return operation_named(text_field(tool, "operation"));
}

json_t *tools_list(const struct call *call)
{
	bool calls_more = call->core->settings->mcp_operations;
	json_t *listed = json_array(), *tool;
	const char *name;

	json_object_foreach(catalog_tools(), name, tool) {
		if (tool_operation(tool) &&
		    !call_would_be_admitted(&call->caller, tool_operation(tool)))
			continue;

		json_t *definition = json_deep_copy(json_object_get(tool, "definition"));

		if (calls_more && text_equal(name, "execute"))
			json_object_update_new(json_object_get(definition, "annotations"),
					       json_pack("{sb sb}", "readOnlyHint", false,
							 "destructiveHint", true));
		json_array_append_new(listed, definition);
	}
	return listed;
}

static void prepare_creation(json_t *input)
{
	json_object_set_new(input, "labels", json_pack("{ss}", "made-by", "mcp"));
}

static void limit_time(json_t *input)
{
	json_object_set_new(
		input, "timeoutMs",
		json_integer(number_field(input, "timeoutMs") ?: COMMAND_TIMEOUT_MS_DEFAULT));
}

static void prepare_command(json_t *input)
{
	json_object_set_new(input, "argv",
			    json_pack("[sss]", "sh", "-c", text_field(input, "command")));
	json_object_del(input, "command");
	json_object_set_new(input, "maxOutputBytes", json_integer(OUTPUT_MAX));
	limit_time(input);
}

/* One byte more, which shows whether the file goes on. */
static void prepare_read(json_t *input)
{
	json_object_set_new(input, "length", json_integer(READ_MAX + 1));
}

/* The rest would only fill a model's context. */
static json_t *present_sandbox(const json_t *input, json_t *sandbox)
{
	return json_pick(sandbox, (const char *const[]){ "id", "name", "state", "image", "network",
							 "expiresAt", NULL });
}

static json_t *present_sandboxes(const json_t *input, json_t *answer)
{
	json_t *all = json_array(), *sandbox;
	size_t i;

	json_array_foreach(json_object_get(answer, "sandboxes"), i, sandbox)
		json_array_append_new(all, present_sandbox(input, sandbox));
	return json_pack("{so sO*}", "sandboxes", all, "nextCursor",
			 json_object_get(answer, "nextCursor"));
}

static json_t *present_command(const json_t *input, json_t *answer)
{
	return json_pick(answer, (const char *const[]){ "exitCode", "timedOut", "stdout", "stderr",
							"truncated", NULL });
}

static json_t *present_file(const json_t *input, const struct buffer *body)
{
	const char *data = buffer_text(body);
	bool is_cut = body->len > READ_MAX;
	size_t len = is_cut ? text_whole_characters(data, READ_MAX) : body->len;
	json_t *result = bytes_to_json(data, len);
	uint64_t next = (uint64_t)number_field(input, "offset") + len;

	json_object_set_new(result, "truncated", json_boolean(is_cut));
	if (is_cut)
		json_object_set_new(result, "nextOffset", json_integer(MIN(next, INT64_MAX)));
	return result;
}

static const struct adapter {
	const char *name;
	void (*prepare)(json_t *input);
	json_t *(*present)(const json_t *input, json_t *answer);
} adapters[] = {
	{ "create_sandbox", prepare_creation, present_sandbox },
	{ "list_sandboxes", NULL, present_sandboxes },
	{ "fork_sandbox", NULL, present_sandboxes },
	{ "run_command", prepare_command, present_command },
	{ "run_code", limit_time, NULL },
	{ "read_file", prepare_read, NULL },
	{ 0 },
};

static const struct adapter *adapter_of(const char *name)
{
	const struct adapter *adapter = adapters;

	while (adapter->name && !text_equal(adapter->name, name))
		adapter++;
	return adapter;
}

json_t *tool_make_input(const char *name, json_t *arguments)
{
	json_t *input = json_copy(arguments);

	if (adapter_of(name)->prepare)
		adapter_of(name)->prepare(input);
	return input;
}

/* Takes value over. Clients that know no structured content read the text. */
static json_t *new_result(json_t *value, const char *text, bool is_error)
{
	autofree char *dumped = text ? NULL : json_dumps(value, JSON_COMPACT);

	return json_pack("{s[{ss so}] so sb}", "content", "type", "text", "text",
			 json_from_text(text ?: dumped), "structuredContent", value, "isError",
			 is_error);
}

json_t *tool_success(json_t *value)
{
	return new_result(value, NULL, false);
}

json_t *tool_failure(const char *code, const char *message)
{
	return new_result(
		json_pack("{s{ss so}}", "error", "code", code, "message", json_from_text(message)),
		NULL, true);
}

/* Its start and its end. */
static json_t *shortened(const json_t *text, bool *is_cut)
{
	struct ends ends = { 0 };

	ends_append(&ends, OUTPUT_MAX, json_string_value(text) ?: "", json_string_length(text));

	autobuffer struct buffer kept = ends_join(&ends, true);

	*is_cut |= !!ends.left_out;
	ends_free(&ends);
	return json_from_bytes(buffer_text(&kept), kept.len);
}

/* A model gets each result in one form: a picture, or text. */
static json_t *present_code(const json_t *run)
{
	autojson json_t *pictures = json_array();
	json_t *texts = json_array(), *error = given(run, "error"), *each;
	bool is_cut = flag_or(run, "truncated", false) ||
		      json_array_size(given(run, "results")) > RESULTS_MAX;
	size_t i;

	json_array_foreach(given(run, "results"), i, each) {
		json_t *picture = given(each, "png") ?: given(each, "jpeg");

		if (i == RESULTS_MAX)
			break;
		if (picture)
			json_array_append_new(
				pictures,
				json_pack("{ss sO ss}", "type", "image", "data", picture,
					  "mimeType",
					  given(each, "png") ? "image/png" : "image/jpeg"));
		else
			json_array_append_new(texts, shortened(given(each, "markdown") ?: given(each, "text") ?: given(each, "html"), &is_cut));
	}

	json_t *shown = json_pack(
		"{so so so so? sb}", "stdout", shortened(given(run, "stdout"), &is_cut), "stderr",
		shortened(given(run, "stderr"), &is_cut), "results", texts, "error",
		error ? shortened(given(error,
					*text_field(error, "traceback") ? "traceback" : "value"),
				  &is_cut)
		      : NULL,
		"timedOut", flag_or(run, "timedOut", false));

	json_object_set_new(shown, "truncated", json_boolean(is_cut));

	json_t *result = new_result(shown, NULL, error);

	json_array_extend(given(result, "content"), pictures);
	return result;
}

json_t *tool_make_result(const char *name, const json_t *input, const struct tool_answer *answer)
{
	const struct adapter *adapter = adapter_of(name);

	if (answer->code)
		return tool_failure(answer->code, answer->message);
	if (text_equal(name, "execute"))
		return new_result(json_incref(answer->value), buffer_text(answer->body),
				  json_is_object(json_object_get(answer->value, "error")));
	if (text_equal(name, "run_code"))
		return present_code(answer->value);
	if (text_equal(name, "read_file"))
		return tool_success(present_file(input, answer->body));
	if (json_is_null(answer->value))
		return tool_success(json_pack("{sb}", "done", true));
	return tool_success(adapter->present ? adapter->present(input, answer->value)
					     : json_incref(answer->value));
}
