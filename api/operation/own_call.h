/*
 * An operation that the daemon asks of itself, for a tool. It goes through the router like any
 * request, so the key's scopes, the quotas and the audit log apply.
 */
#pragma once

#include "api/daemon.h"
#include "lib/base/fields.h"

struct own_call;

/* It lasts until the callback returns. */
struct own_answer {
	/* Of a failure: the API's, "answer_too_large" or "broken_answer". NULL for a success. */
	const char *code;
	const char *message;
	const struct buffer *body;
	/* The body's JSON; null for none; and for bytes, as bytes_to_json has them. */
	json_t *value;
	const char *text; /* that, as JSON */
};

struct own_request {
	struct daemon *daemon;
	/* The client's request, whose key is used. The call must be ended before it is. */
	const struct exchange *outer;
	json_t *operation, *input;
	size_t answer_max;
	/* From the loop, once the call is gone. */
	void (*on_answer)(void *context, const struct own_answer *answer);
	void *context;
};

/* NULL for an input that the operation does not take. */
struct own_call *own_call_start(const struct own_request *request, struct error *err);
/* As when a client hangs up. call may be NULL. */
void own_call_cancel(struct own_call *call);
