/* What the operator lets MCP tools and executed code do, on top of what the key allows. */
#pragma once

#include "lib/base/fields.h"

#define TOOL_TTL_MS_DEFAULT 3600000

enum tool_leave {
	TOOLS_REACH_OTHER_SANDBOXES = 1 << 0,
	TOOLS_HOST_PUBLICLY = 1 << 1,
	TOOLS_USE_ENVIRONMENTS = 1 << 2,
};

struct tool_rules {
	unsigned leaves;
	json_t *more_operations; /* an object with their ids as keys, or NULL */
};

int tool_rules_add_leave(struct tool_rules *rules, const char *name, struct error *err);
int tool_rules_add_operation(struct tool_rules *rules, const char *id, struct error *err);

/* Whether executed code may call it. */
bool tool_rules_allow_operation(const struct tool_rules *rules, const char *id);
/* The end of a refusal: what the operator would have to do. For the caller to free. */
char *tool_rules_remedy(enum tool_leave leave);
