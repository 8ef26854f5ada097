#pragma once

#include "api/core/core.h"
#include "api/core/operation.h"
#include "api/http/server.h"
#include "api/model/objects/caller.h"

/* The operation among these that the request is for. Without one, methods lists its path's. */
struct operation *router_find(struct operation *table, const struct exchange *exchange,
			      struct buffer *methods);
/* With those of the API, and any more. caller is NULL for one with no valid key. */
void router_serve(struct core *core, struct exchange *exchange, const struct caller *caller,
		  struct operation *more);
