/* What every call goes through before its input is read: the rate, the rights and the audit log. */
#include <inttypes.h>

#include "api/core/audit.h"
#include "api/core/revocation.h"
#include "api/model/objects/scopes.h"
#include "api/model/rate_limit.h"
#include "api/store/node_rows.h"

static int require_rights(const struct caller *caller, const struct operation *operation,
			  struct error *err)
{
	unsigned traits = operation->traits;

	if (*caller->inside && !(traits & TRAIT_FROM_INSIDE))
		return fault_set(err, FAULT_FORBIDDEN,
				 "a sandbox's own token cannot do this; it takes an API key");
	if (!operation->scopes && !(traits & TRAIT_ANY_KEY))
		return fault_set(err, FAULT_FORBIDDEN, "nobody may do this");
	for (unsigned scope = 1; scope <= operation->scopes; scope <<= 1)
		if (operation->scopes & scope && !caller_has_scopes(caller, scope))
			return fault_set(
				err, FAULT_FORBIDDEN, "this needs a key with the scope \"%s\"%s",
				scope_name(scope),
				scope & SCOPES_OF_OPERATORS ? ", of an operator's account" : "");
	if (traits & TRAIT_ALL_SANDBOXES && *caller->key.sandboxes)
		return fault_set(err, FAULT_FORBIDDEN,
				 "this needs a key that is not limited to some sandboxes");
	if (traits & TRAIT_ALL_SANDBOXES && *caller->key.mark && !(traits & TRAIT_FOR_OWN_ONLY))
		return fault_set(err, FAULT_FORBIDDEN,
				 "this concerns the whole account, so it needs a key that is not "
				 "limited to what it has made");
	if (traits & TRAIT_ALL_ENVIRONMENTS && *caller->key.environments)
		return fault_set(err, FAULT_FORBIDDEN,
				 "this needs a key that is not limited to some environments");
	return 0;
}

bool call_would_be_admitted(const struct caller *caller, const struct operation *operation)
{
	struct error ignored;

	return operation->traits & TRAIT_PUBLIC || require_rights(caller, operation, &ignored) == 0;
}

static struct rate_limit *rate_limit_of(int64_t account)
{
	static struct rate_limit *limits;
	static size_t count;

	for (; count <= (size_t)account; count++) {
		limits = xrealloc(limits, (count + 1) * sizeof(*limits));
		limits[count] = (struct rate_limit){ 0 };
	}
	return &limits[account];
}

unsigned caller_take_from_rate(struct core *core, const struct caller *caller, struct error *err)
{
	/* A sandbox has a limit of its own, so that it cannot use up its owner's. */
	uint64_t per_minute =
		*caller->inside ? 0 : caller->account.quotas[QUOTA_REQUESTS_PER_MINUTE];
	int wait = !per_minute ? 0
		   : core->cluster
			   ? rate_rows_take(core->store, caller->account.serial, per_minute, err)
			   : -1;

	if (wait < 0)
		wait = (int)rate_limit_take(rate_limit_of(caller->account.serial), per_minute);

	if (wait)
		error_set(err, 0,
			  "this account may make %" PRIu64 " requests a minute; try again in %d s",
			  per_minute, wait);
	return wait;
}

bool call_admit(struct call *call)
{
	const struct operation *operation = call->operation;
	bool changes =
		!text_equal(operation->method, "GET") && !(operation->traits & TRAIT_UNAUDITED);
	struct error err;

	unsigned wait =
		call->is_follow_up ? 0 : caller_take_from_rate(call->core, &call->caller, &err);

	if (wait)
		return call_fail_with(call, &(struct failure){ FAULT_RATE_LIMITED, err.text,
							       .retry_after_s = wait });
	bool is_refused = require_rights(&call->caller, operation, &err) < 0;

	if (is_refused || changes || operation->traits & TRAIT_AUDITED)
		audit_record(call);
	if (is_refused)
		return call_fail(call, &err);
	revocation_watch(call);
	return true;
}
