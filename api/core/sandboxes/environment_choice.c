#include "api/core/sandboxes/environment_choice.h"

#include "api/core/find.h"
#include "api/model/objects/scopes.h"
#include "api/model/secrets/grant.h"

static bool may_change_copy(struct call *call, bool is_for_strangers,
			    const struct sandbox_spec *spec)
{
	if (spec->no_env || (spec->environment.is_for_third_parties && !is_for_strangers))
		return call_refuse(call, FAULT_CONFLICT,
				   "a copy inherits \"noEnv\" or an environment for third parties, "
				   "and cannot get more");
	if (spec->has_held_secrets || (is_for_strangers && json_object_size(spec->env)))
		return call_refuse(call, FAULT_CONFLICT,
				   "the original has held secrets or variables, which its memory "
				   "and disk may still have; share a snapshot, which makes a "
				   "scrubbed copy, and give its code as \"from\"");
	return true;
}

bool environment_choice_apply(struct call *call, const json_t *options, enum origin origin,
			      struct sandbox_spec *spec)
{
	const struct caller *caller = &call->caller;
	const char *name = given_text(options, "environment");
	bool is_copy = origin == FROM_ORIGINAL, no_env = flag_or(options, "noEnv", false);
	autoenvironment struct environment_row wanted = { 0 };
	struct error err;

	if (name && no_env)
		return call_refuse_field(call, "environment", "cannot go with \"noEnv\"");
	if (name &&
	    caller_require_leave(caller, TOOLS_USE_ENVIRONMENTS, "use an environment", &err) < 0)
		return call_fail(call, &err);
	no_env |= caller->is_tool && !name && !is_copy;
	const char *fallback = origin != FROM_IMAGE || no_env
				       ? NULL
				       : text_or_null(caller->account.default_environment);
	const char *implied = is_copy && !no_env ? spec->environment.id : fallback ?: "";

	if (!name && !id_list_allows(caller->key.environments, implied))
		return call_refuse(call, FAULT_FORBIDDEN,
				   "this key is limited to some environments; name one of them");
	if ((name ?: fallback) && !find_environment(call, name ?: fallback, &wanted))
		return false;
	bool changes = *wanted.id ? !text_equal(wanted.id, spec->environment.id)
		       : no_env	  ? !spec->no_env
				  : !flag_or(options, "noEnv", true) && spec->no_env;

	if (!changes)
		return true;
	if (is_copy && !may_change_copy(call, no_env || wanted.is_for_third_parties, spec))
		return false;
	json_decrefp(&spec->header_rules);
	spec->no_env = no_env;
	grant_assign(spec, *wanted.id ? &wanted : NULL);
	return true;
}
