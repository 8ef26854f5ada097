/* One use of a tool. It runs in a fiber, so a tool that needs several operations asks them in turn.
 */
#pragma once

#include "api/core/tool_call.h"

struct tool_use;

/* Gives a result of tools/call, or NULL after an operation has failed. It may change arguments. */
typedef json_t *tool_function(struct tool_use *use, json_t *arguments);

struct tool_use {
	/* The server's, before it starts. */
	struct call *call;
	tool_function *run;
	json_t *arguments;
	void (*on_progress)(struct tool_use *use, uint64_t seconds);
	/* Takes result over, which is NULL if it was cancelled. It may free the use. */
	void (*on_end)(struct tool_use *use, json_t *result);

	/* Of the latest operation. */
	struct buffer body;
	json_t *value, *failure;

	struct fiber *fiber;
	struct tool_call *pending;
	uint64_t started_ns, progress_ns;
	bool is_cancelled, has_asked;
};

/* It ends later, and never from within this call. False if there is no memory for it. */
bool use_start(struct tool_use *use);
/* Abandons the operation that it waits for. */
void use_cancel(struct tool_use *use);

/*
 * For tools. These take input and extra over, and give the answer, which lasts until the next is
 * asked for. They give NULL after a failure, and once the use is cancelled.
 */
json_t *use_ask(struct tool_use *use, const char *operation, json_t *input);
json_t *use_ask_with(struct tool_use *use, const char *operation, json_t *input, json_t *extra);
/* Asks even though the use is cancelled. */
void use_clean_up(struct tool_use *use, const char *operation, json_t *input);
