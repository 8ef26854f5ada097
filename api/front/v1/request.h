/* From an HTTP request to a call and its input. */
#pragma once

#include "api/core/call.h"
#include "api/http/server.h"

/* The API's port that the request came to. */
unsigned request_port(const struct core *core, const struct exchange *exchange);
/* caller may be NULL. The call is abandoned when the client leaves. */
struct call *request_to_call(struct core *core, struct exchange *exchange,
			     struct operation *operation, const struct caller *caller,
			     const struct front *front);
/* Runs the call once its input is there. A body that is no JSON gives one with no schema NULL. */
void request_read_input(struct call *call);
