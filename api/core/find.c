#include "api/core/find.h"

#include "api/core/audit.h"
#include "api/model/objects/scopes.h"
#include "api/store/account_rows.h"
#include "api/store/environment_rows.h"
#include "api/store/sandbox_rows.h"
#include "api/store/snapshot_rows.h"
#include "api/store/volume_rows.h"

bool call_found(struct call *call, int found, const char *kind, const char *name,
		const struct error *err)
{
	if (found)
		return found > 0 || call_fail(call, err);
	return call_refuse(call, FAULT_NOT_FOUND, "there is no %s %.300s", kind,
			   text_after(name, KEY_PREFIX) ? "by that name" : name);
}

bool find_sandbox_named(struct call *call, const char *id_or_name, struct sandbox_row *row)
{
	const struct caller *caller = &call->caller;
	const char *name =
		*caller->inside && text_equal(id_or_name, "self") ? caller->inside : id_or_name;
	struct error err;
	int found = sandbox_rows_find(call->core->store, caller->account.serial, name, row, &err);

	if (found > 0 && !caller_reaches(caller, row->id, &row->spec))
		found = 0;
	if (!call_found(call, found, "sandbox", name, &err))
		return false;
	audit_set_subject(call, row->id, row->name);
	if (call->operation->traits & TRAIT_MONITORS &&
	    (row->spec.monitoring_off || caller->account.monitoring_off))
		return call_refuse(call, FAULT_CONFLICT,
				   "monitoring is off for this sandbox, so that is not kept; a new "
				   "one can have it on");
	return true;
}

bool find_sandbox(struct call *call, struct sandbox_row *row)
{
	return find_sandbox_named(call, text_field(call->input, "sandbox"), row);
}

bool find_lasting_sandbox(struct call *call, struct sandbox_row *row)
{
	if (!find_sandbox(call, row))
		return false;
	return !row->ephemeral || call_refuse(call, FAULT_CONFLICT,
					      "sandbox %s ends with the command that it was made "
					      "for; one that is created by itself can be saved",
					      row->id);
}

bool find_snapshot(struct call *call, const char *id_or_name, struct snapshot_row *row)
{
	struct error err;
	int found = snapshot_rows_find(call->core->store, call->caller.account.serial, id_or_name,
				       row, &err);

	if (found > 0 && !caller_reaches(&call->caller, row->sandbox_id, &row->spec))
		found = 0;
	if (found > 0)
		audit_set_subject(call, row->id, row->name);
	return call_found(call, found, "snapshot", id_or_name, &err);
}

bool find_volume(struct call *call, const char *id_or_name, struct volume_row *row)
{
	struct error err;
	int found = volume_rows_find(call->core->store, call->caller.account.serial, id_or_name,
				     row, &err);

	if (found > 0)
		audit_set_subject(call, row->id, row->name);
	return call_found(call, found, "volume", id_or_name, &err);
}

bool find_environment(struct call *call, const char *id_or_name, struct environment_row *row)
{
	struct error err;
	int found = environment_rows_find(call->core->store, call->caller.account.serial,
					  id_or_name, row, &err);

	if (found > 0 && !id_list_allows(call->caller.key.environments, row->id))
		found = 0;
	if (found > 0)
		audit_set_subject(call, row->id, row->name);
	return call_found(call, found, "environment", id_or_name, &err);
}

void audit_set_account(struct call *call, const struct account_row *row)
{
	call->audit.concerned_account =
		row->serial == call->caller.account.serial ? 0 : row->serial;
	audit_set_subject(call, row->id, "");
}

bool find_account(struct call *call, struct account_row *row)
{
	const char *name = text_field(call->input, "account");
	struct store *store = call->core->store;
	struct error err;

	if (*name && !caller_has_scopes(&call->caller, SCOPE_OPERATOR))
		return call_refuse(call, FAULT_FORBIDDEN, "only an operator can name an account");
	int found = *name ? account_rows_find(store, name, row, &err)
			  : account_rows_get(store, call->caller.account.serial, row, &err);

	/* It is read once more, since another node may have changed it before the lock was had. */
	if (found > 0 && call->core->cluster && !text_equal(call->operation->method, "GET"))
		found = store_lock_account(store, row->serial, &err)
				?: account_rows_get(store, row->serial, row, &err);
	if (found > 0)
		audit_set_account(call, row);
	return call_found(call, found, "account", name, &err);
}
