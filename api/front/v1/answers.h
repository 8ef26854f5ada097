/* The API's forms of answer over HTTP: one JSON value, JSON events one to a line, or bytes. */
#pragma once

#include "api/core/call.h"
#include "api/http/server.h"

/* Its calls have their exchange as front_context. */
extern const struct front http_front;

/* For what is refused before it is a call. */
void http_refuse(struct exchange *exchange, const struct failure *failure);
/* The same, as an http_server's refuse. */
void http_refuse_malformed(struct exchange *exchange, unsigned status, const char *why);
