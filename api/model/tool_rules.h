/* What the operator lets MCP tools and executed code do, on top of what the key allows. */
#pragma once

#define TOOL_TTL_MS_DEFAULT 3600000

enum tool_leave {
	TOOLS_REACH_OTHER_SANDBOXES = 1 << 0,
	TOOLS_HOST_PUBLICLY = 1 << 1,
	TOOLS_USE_ENVIRONMENTS = 1 << 2,
};

static inline const char *tool_leave_name(enum tool_leave leave)
{
	static const char *const names[] = { "other-sandboxes", "public-ports", "environments" };

	return names[__builtin_ctz(leave)];
}
