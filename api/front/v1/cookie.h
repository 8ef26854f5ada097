/*
 * How a browser proves its sign-in. Cookies know no ports, so a guest that gets a browser to visit
 * one of its ports on the dashboard's host is sent the cookie. A sign-in therefore takes the cookie
 * and a token that only the dashboard's origin can read, in every request.
 */
#pragma once

#include "api/core/core.h"
#include "api/http/server.h"
#include "api/model/objects/caller.h"

/* As caller_from_key. */
int cookie_find_caller(struct core *core, const struct exchange *exchange, unsigned port,
		       struct caller *caller, struct error *err);
/* These add a header. */
void cookie_set(unsigned port, const char *value, uint64_t seconds, struct buffer *headers);
void cookie_remove(unsigned port, struct buffer *headers);
