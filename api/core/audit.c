#include "api/core/audit.h"

#include "api/model/rate_limit.h"
#include "api/store/audit_rows.h"

#define FLUSH_MS 500
/* Anybody can send a wrong key, so that must cost little. */
#define REFUSALS_PER_MINUTE 600

static struct audit_outcome *outcomes;
static size_t outcome_count;

static char *action_of(const struct operation *operation)
{
	return xasprintf("%s %s", operation->method, operation->pattern);
}

void audit_record(struct call *call)
{
	autofree char *action = action_of(call->operation);
	struct error err;
	int64_t serial =
		audit_rows_insert(call->core->store, &call->caller, call->peer, action, &err);

	if (serial < 0)
		log_line("not in the audit log: %s by account %s: %s", action,
			 call->caller.account.id, err.text);
	call->audit.serial = MAX(serial, 0);
}

static void queue_outcome(const struct call *call)
{
	if (!call->audit.serial)
		return;
	outcomes = xrealloc(outcomes, (outcome_count + 1) * sizeof(*outcomes));
	outcomes[outcome_count++] = call->audit;
	core_wake_within(call->core, CHORE_AUDIT, FLUSH_MS);
}

void audit_set_subject(struct call *call, const char *id, const char *name)
{
	copy_text(call->audit.subject, id);
	copy_text(call->audit.subject_name, name);
	/* A stream of events may have begun before its subject existed. */
	if (call->audit.status)
		queue_outcome(call);
}

void audit_note_outcome(struct call *call, unsigned status)
{
	if (status && status == call->audit.status)
		return;
	call->audit.status = status;
	queue_outcome(call);
	/* After a crash, nothing else would tell what it was. */
	if (text_equal(call->operation->method, "DELETE"))
		audit_flush(call->core);
}

void audit_note_refused_key(struct core *core, const struct operation *operation,
			    const char *secret, const char *peer)
{
	static struct rate_limit refusals;
	autofree char *action = action_of(operation);
	uint8_t hash[SECRET_HASH_SIZE];

	secret_hash(secret, hash);
	if (!rate_limit_take(&refusals, REFUSALS_PER_MINUTE))
		audit_rows_insert_refusal(core->store, hash, peer, action);
}

void audit_note_retention(struct core *core, int64_t account, const char *action, const char *id,
			  const char *name)
{
	struct error err;

	if (audit_rows_insert_by_retention(core->store, account, action, id, name, &err) < 0)
		log_line("not in the audit log: %s of %s: %s", action, id, err.text);
}

void audit_flush(struct core *core)
{
	struct error err;

	if (outcome_count && audit_rows_complete(core->store, outcomes, outcome_count, &err) < 0)
		log_line("complete the audit log: %s", err.text);
	outcome_count = 0;
}
