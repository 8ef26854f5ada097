#include "api/routes/environment_choice.h"

#include "api/secrets/grant.h"
#include "lib/base/text.h"

struct environment_choice environment_choice_read(struct fields *f)
{
	struct environment_choice choice = { fields_string(f, "environment", ENVIRONMENT_NAME_MAX),
					     fields_bool(f, "noEnv", false),
					     !fields_bool(f, "noEnv", true) };

	if (choice.name && choice.no_env)
		fields_fail(f, "environment", "cannot go with \"noEnv\"");
	return choice;
}

static bool refuse(struct request *request, unsigned status, const char *why)
{
	answer_error(request->exchange, status, "%s", why);
	return false;
}

static bool may_change_copy(struct request *request, struct environment_choice choice,
			    const struct environment_row *wanted, const struct sandbox_spec *spec)
{
	bool is_for_strangers = choice.no_env || wanted->is_for_third_parties;

	if (spec->no_env || (spec->environment.is_for_third_parties && !is_for_strangers))
		return refuse(request, 409,
			      "a copy inherits \"noEnv\" or an environment for third parties, and "
			      "cannot get more");
	if (spec->has_held_secrets || (is_for_strangers && json_object_size(spec->env)))
		return refuse(request, 409,
			      "the original has held secrets or variables, which its memory and "
			      "disk may still have; "
			      "'sbx snapshot share' makes a scrubbed copy, and 'sbx new --from "
			      "CODE' starts from that");
	return true;
}

bool environment_choice_apply(struct request *request, struct environment_choice choice,
			      enum origin origin, struct sandbox_spec *spec)
{
	const struct caller *caller = &request->caller;
	bool is_copy = origin == FROM_ORIGINAL;

	if (choice.name &&
	    !request_has_leave(request, TOOLS_USE_ENVIRONMENTS, "use an environment"))
		return false;
	choice.no_env |= caller->tool_rules && !choice.name && !is_copy;

	const char *fallback = origin != FROM_IMAGE || choice.no_env
				       ? NULL
				       : text_or_null(caller->account.default_environment);
	autoenvironment struct environment_row wanted = { 0 };

	const char *implied = is_copy && !choice.no_env ? spec->environment.id : fallback ?: "";

	if (!choice.name && !id_list_allows(caller->key.environments, implied))
		return refuse(request, 403,
			      "this key is limited to some environments; name one of them");
	if ((choice.name ?: fallback) &&
	    !request_find_environment(request, choice.name ?: fallback, &wanted))
		return false;

	bool changes = *wanted.id      ? !text_equal(wanted.id, spec->environment.id)
		       : choice.no_env ? !spec->no_env
				       : choice.undoes_no_env && spec->no_env;

	if (!changes)
		return true;
	if (is_copy && !may_change_copy(request, choice, &wanted, spec))
		return false;
	spec->no_env = choice.no_env;
	grant_assign(spec, *wanted.id ? &wanted : NULL);
	return true;
}
