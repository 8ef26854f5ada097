/* Runs the image's sandboxer-desktop, which docs/guides/desktop.md describes. */
#pragma once

#include "api/core/guest/agent_request.h"

struct desktop_call {
	struct agent_request request;
	/* After a success. It answers. */
	void (*on_done)(struct call *call, const struct sandbox_row *sandbox);
	/* With a type, its output begins the answer. Otherwise that is dropped. */
	const char *output_type;
	size_t output_len;
	struct buffer complaint;
	bool started;
};

/* wanted has on_done and output_type. arguments ends with NULL, and input may be NULL. */
void desktop_call_start(struct call *call, struct desktop_call wanted,
			const char *const arguments[], const char *input);
