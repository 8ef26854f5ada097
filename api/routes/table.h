/* Every route, with what it needs of its caller. api/openapi.yaml describes them. */
#pragma once

#include "api/routes/router.h"

enum route_flags {
	TAKES_QUERY = 1 << 0,
	STREAMS_BODY = 1 << 1, /* the handler is called before the body, and reads it itself */
	PUBLIC = 1 << 2,
	FROM_INSIDE = 1 << 3,	   /* a sandbox may ask this about itself */
	ALL_SANDBOXES = 1 << 4,	   /* not for a key that is limited to some */
	ALL_ENVIRONMENTS = 1 << 5, /* likewise */
	WHOLE_ACCOUNT = ALL_SANDBOXES | ALL_ENVIRONMENTS,
	MONITORS = 1 << 6, /* not for a sandbox with monitoring off */
	/* Otherwise the audit log has every request but a GET, and every refusal. */
	AUDITED = 1 << 7,
	UNAUDITED = 1 << 8,
	ANY_KEY = 1 << 9,
	ANY_JSON = 1 << 10, /* the body is any value, or NULL if it is no JSON */
};

struct route {
	const char *method, *pattern;
	route_handler *handle;
	unsigned scopes; /* all of them; with none, nobody may unless a flag says so */
	unsigned flags;
};

/* They end with an empty one. */
extern const struct route routes[];
/* What only our own pages ask for. These are no part of the API, and check a pass themselves. */
extern const struct route page_routes[];
/* MCP, which takes a key like the API. Each tool asks the API in turn. */
extern const struct route mcp_routes[];
