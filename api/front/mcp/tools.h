/* The tools of tools.yaml: from their arguments to an operation's input, and from its answer back.
 */
#pragma once

#include "api/core/tool_call.h"

/* The most that an operation answers a tool with, which a page of a list stays below. */
#define TOOL_ANSWER_MAX (32 * MIB)

/* The definitions of those that the caller's key may use. */
json_t *tools_list(const struct call *call);

/* NULL for a tool that needs none. */
struct operation *tool_operation(const json_t *tool);
json_t *tool_make_input(const char *name, json_t *arguments);
/* These give a result of tools/call. The last takes value over. */
json_t *tool_make_result(const char *name, const json_t *input, const struct tool_answer *answer);
json_t *tool_failure(const char *code, const char *message);
json_t *tool_success(json_t *value);
