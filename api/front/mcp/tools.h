/* The tools of tools.yaml. Each has a function, which gets arguments that fit its schema. */
#pragma once

#include "api/front/mcp/results.h"
#include "api/front/mcp/use.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The definitions of those that the caller's key may use. */
json_t *tools_list(const struct call *call);
tool_function *tool_function_named(const char *name);

/* sandbox_tools.c */
tool_function tool_create_sandbox, tool_list_sandboxes, tool_list_images_and_snapshots,
	tool_resume_sandbox, tool_fork_sandbox, tool_save_snapshot, tool_host_port,
	tool_delete_sandbox;
/* command_tools.c */
tool_function tool_run_command, tool_check_command, tool_search_files;
/* code_tools.c */
tool_function tool_execute, tool_run_code;
/* file_tools.c */
tool_function tool_read_file, tool_write_file, tool_edit_file, tool_list_files;
