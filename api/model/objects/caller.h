/* Who is behind a request. */
#pragma once

#include "api/model/objects/rows.h"
#include "api/model/tool_rules.h"

struct caller {
	struct account_row account;
	struct key_row key;
	char inside[MACHINE_ID_SIZE];  /* the sandbox whose vsock carried the request, if any */
	char pass_id[MACHINE_ID_SIZE]; /* what a browser showed in place of the key, if anything */
	uint64_t pass_expires_ns;
	bool is_tool;	 /* an MCP tool, or executed code */
	unsigned leaves; /* that the operator gives tools */
};

/* What a key is limited to: ids with spaces between them, or NULL for any. */
struct reach {
	const char *sandboxes, *environments;
	const char *tool_key; /* only what tools have made with this key */
	const char *mark;     /* only what has this one */
};

bool caller_has_scopes(const struct caller *caller, unsigned scopes);
/* Whoever is no tool needs none. what follows "a tool may not". */
int caller_require_leave(const struct caller *caller, enum tool_leave leave, const char *what,
			 struct error *err);
struct reach caller_reach(const struct caller *caller);
/* A sandbox of its account, or a snapshot of that sandbox. */
bool caller_reaches(const struct caller *caller, const char *sandbox_id,
		    const struct sandbox_spec *spec);
