#include "api/front/mcp/tools.h"

#include "api/front/mcp/search.h"

/* The one that a key must be admitted to. NULL for a tool that needs none. */
static struct operation *tool_operation(const json_t *tool)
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

static json_t *tool_search(struct tool_use *use, json_t *arguments)
{
	return result_of(search_operations(use->call, arguments));
}

tool_function *tool_function_named(const char *name)
{
	static const struct {
		const char *name;
		tool_function *run;
	} tools[] = {
		{ "search", tool_search },
		{ "execute", tool_execute },
		{ "create_sandbox", tool_create_sandbox },
		{ "list_sandboxes", tool_list_sandboxes },
		{ "list_images_and_snapshots", tool_list_images_and_snapshots },
		{ "resume_sandbox", tool_resume_sandbox },
		{ "fork_sandbox", tool_fork_sandbox },
		{ "save_snapshot", tool_save_snapshot },
		{ "host_port", tool_host_port },
		{ "delete_sandbox", tool_delete_sandbox },
		{ "run_command", tool_run_command },
		{ "check_command", tool_check_command },
		{ "run_code", tool_run_code },
		{ "read_file", tool_read_file },
		{ "write_file", tool_write_file },
		{ "edit_file", tool_edit_file },
		{ "list_files", tool_list_files },
		{ "search_files", tool_search_files },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
		if (text_equal(tools[i].name, name))
			return tools[i].run;
	return NULL;
}
