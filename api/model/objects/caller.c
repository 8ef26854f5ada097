#include "api/model/objects/caller.h"

#include "api/model/objects/scopes.h"

bool caller_has_scopes(const struct caller *caller, unsigned scopes)
{
	return (caller->key.scopes & scopes) == scopes &&
	       (caller->account.is_operator || !(scopes & SCOPES_OF_OPERATORS));
}

static bool has_leave(const struct caller *caller, enum tool_leave leave)
{
	return !caller->is_tool || caller->leaves & leave;
}

int caller_require_leave(const struct caller *caller, enum tool_leave leave, const char *what,
			 struct error *err)
{
	if (has_leave(caller, leave))
		return 0;
	return fault_set(err, FAULT_FORBIDDEN,
			 "a tool may not %s; the operator can allow that with the setting "
			 "\"mcp-allow = %s\"",
			 what, tool_leave_name(leave));
}

struct reach caller_reach(const struct caller *caller)
{
	return (struct reach){ text_or_null(caller->key.sandboxes),
			       text_or_null(caller->key.environments),
			       has_leave(caller, TOOLS_REACH_OTHER_SANDBOXES) ? NULL
									      : caller->key.id,
			       text_or_null(caller->key.mark) };
}

bool caller_reaches(const struct caller *caller, const char *sandbox_id,
		    const struct sandbox_spec *spec)
{
	return id_list_allows(caller->key.sandboxes, sandbox_id) &&
	       id_list_allows(caller->key.environments, spec->environment.id) &&
	       (!*caller->key.mark || text_equal(spec->mark, caller->key.mark)) &&
	       (has_leave(caller, TOOLS_REACH_OTHER_SANDBOXES) ||
		text_equal(spec->tool_key, caller->key.id));
}
