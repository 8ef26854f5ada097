/*
 * A call that an MCP tool or executed code makes with its client's key. It is the front for those:
 * it gathers the answer, and gives the body from the input's "content" or "contentBase64".
 */
#pragma once

#include "api/core/call.h"

struct tool_call;

/* It lasts until the callback returns. */
struct tool_answer {
	/* Of a failure: the API's, "invalid_input" or "answer_too_large". NULL for a success. */
	const char *code;
	const char *message;
	const struct buffer *body;
	/* The body's JSON; null for none; and for bytes, as bytes_to_json has them. */
	json_t *value;
	const char *text; /* that, as JSON */
};

struct tool_request {
	struct call *outer; /* the tool call must be cancelled when this is abandoned */
	struct operation *operation;
	json_t *input;
	size_t answer_max;
	/* From the loop, once the tool call is gone. */
	void (*on_answer)(void *context, const struct tool_answer *answer);
	void *context;
	json_t *extra; /* these two are as a call has them */
	bool is_follow_up;
};

struct tool_call *tool_call_start(const struct tool_request *request);
/* As when a client hangs up. tool may be NULL. */
void tool_call_cancel(struct tool_call *tool);

/* Whether executed code may call it. */
bool code_may_call(const struct core *core, const struct operation *operation);
