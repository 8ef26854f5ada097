#include "api/core/revocation.h"

#include "api/store/key_rows.h"
#include "api/store/pass_rows.h"

/* The wall clock can be stepped. */
#define SLEEP_NS_MAX (60 * NS_PER_S)

/* 0 is never. */
static bool is_past(struct core *core, uint64_t end_ns)
{
	uint64_t now = core_now_ns(core);

	if (end_ns)
		core_wake_within(core, CHORE_REVOCATION,
				 MIN(end_ns - MIN(end_ns, now), SLEEP_NS_MAX) / NS_PER_MS);
	return end_ns && end_ns <= now;
}

void revocation_watch(const struct call *call)
{
	is_past(call->core, call->caller.key.expires_ns);
	is_past(call->core, call->caller.pass_expires_ns);
}

bool revocation_has_come(const struct call *call)
{
	const struct caller *caller = &call->caller;
	struct core *core = call->core;
	struct pass_row pass = { 0 };
	struct key_row key = { 0 };
	struct error err;
	int has_key = *caller->key.id ? key_rows_get(core->store, caller->key.id, &key, &err) : 1;
	int has_pass =
		*caller->pass_id ? pass_rows_get(core->store, caller->pass_id, &pass, &err) : 1;

	/* What is open goes on while a cluster's database is away, for as long as it was to. */
	if ((has_key < 0 || has_pass < 0) && err.code == FAULT_PASSING)
		return is_past(core, caller->key.expires_ns) ||
		       is_past(core, caller->pass_expires_ns);
	return has_key <= 0 || has_pass <= 0 || is_past(core, key.expires_ns) ||
	       is_past(core, pass.expires_ns);
}

/* Cutting one may end others, so they are all found first. */
void revocation_cut_calls(struct core *core)
{
	autofree struct call **doomed = NULL;
	struct call *call;
	size_t count = 0;

	LIST_FOREACH(call, &core->calls, link) {
		if (!revocation_has_come(call))
			continue;
		doomed = xrealloc(doomed, (count + 1) * sizeof(struct call *));
		doomed[count++] = call;
	}
	for (size_t i = 0; i < count; i++)
		if (!doomed[i]->is_answered)
			doomed[i]->front->cut(doomed[i]);
}
