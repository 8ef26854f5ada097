#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/lifecycle/egress.h"
#include "api/core/listing.h"
#include "api/core/upkeep/upgrade.h"
#include "api/model/secrets/content.h"
#include "api/node/node.h"
#include "api/store/environment_rows.h"
#include "api/store/sandbox_rows.h"
#include "api/store/snapshot_rows.h"

#define ENVIRONMENTS_MAX 256

static json_t *environment_to_json(void *core, const void *environment)
{
	const struct environment_row *row = environment;
	json_t *object = json_pack(
		"{ss ss sI sb so so}", "id", row->id, "name", row->name, "version",
		(json_int_t)row->version, "thirdParty", row->is_for_third_parties, "createdAt",
		json_from_time(row->created_ns), "updatedAt", json_from_time(row->updated_ns));

	json_object_update_new(object, content_to_json(row->content));
	return object;
}

static bool find_named(struct call *call, struct environment_row *row)
{
	return find_environment(call, text_field(call->input, "environment"), row);
}

static void store_next_version(struct call *call, struct environment_row *row)
{
	struct error err;

	row->version++;
	row->updated_ns = clock_wall_ns();
	row->created_ns = row->created_ns ?: row->updated_ns;
	if (content_change(call->input, row->content, &err) < 0 ||
	    environment_rows_put(call->core->store, row, &err) < 0) {
		fault_name_taken(&err, "an environment", row->name);
		call_fail(call, &err);
		return;
	}
	egress_review_environment(call->core, row);
	core_wake_within(call->core, CHORE_PURGE, PURGE_SOON_MS);
	audit_set_subject(call, row->id, row->name);
	call_give(call, environment_to_json(call->core, row));
}

void op_create_environment(struct call *call)
{
	autoenvironment struct environment_row row = { .account = call->caller.account.serial,
						       .is_for_third_parties = flag_or(
							       call->input, "thirdParty", false),
						       content_new() };
	struct error ignored;

	copy_text(row.name, text_field(call->input, "name"));
	random_hex(row.id, MACHINE_ID_DIGITS);
	if (environment_rows_count(call->core->store, row.account, &ignored) >= ENVIRONMENTS_MAX)
		call_refuse(call, FAULT_FORBIDDEN,
			    "an account has at most %d environments; delete some",
			    ENVIRONMENTS_MAX);
	else
		store_next_version(call, &row);
}

void op_change_environment(struct call *call)
{
	autoenvironment struct environment_row row = { 0 };

	if (find_named(call, &row))
		store_next_version(call, &row);
}

void op_list_environments(struct call *call)
{
	struct page page = page_of(call, environment_to_json);
	struct error err;

	page_give(call, "environments", &page,
		  environment_rows_list(call->core->store, call->caller.account.serial,
					caller_reach(&call->caller).environments, &page, &err),
		  &err);
}

void op_get_environment(struct call *call)
{
	autoenvironment struct environment_row row = { 0 };

	if (find_named(call, &row))
		call_give(call, environment_to_json(call->core, &row));
}

void op_delete_environment(struct call *call)
{
	autoenvironment struct environment_row row = { 0 };
	struct error err;

	if (!find_named(call, &row))
		return;
	autojson json_t *users =
		sandbox_rows_with_environment(call->core->store, row.account, row.id, &err);

	if (json_array_size(users)) {
		call_refuse(call, FAULT_CONFLICT,
			    "%zu sandboxes have the environment %s; delete them first, or remove "
			    "its secrets and upgrade it",
			    json_array_size(users), row.name);
		return;
	}
	call_give_outcome(call, users ? environment_rows_delete(call->core->store, &row, &err) : -1,
			  &err);
	egress_review_environment(call->core, &row);
	core_wake(call->core, CHORE_JANITOR);
	core_wake_within(call->core, CHORE_PURGE, PURGE_SOON_MS);
}

static void answer_upgraded(struct call *call)
{
	int64_t account = call->caller.account.serial;
	struct error err;
	json_t *snapshots =
		snapshot_rows_with_environment(call->core->store, account, call->subject, &err);

	for (size_t i = json_array_size(snapshots); i--;) {
		json_t *snapshot = json_array_get(snapshots, i);

		if (flag_or(snapshot, "isStale", false) ||
		    snapshot_is_stale(text_field(snapshot, "id")))
			json_object_del(snapshot, "isStale");
		else
			json_array_remove(snapshots, i);
	}
	call_give_or_fail(call,
			  json_pack("{so so}", "sandboxes",
				    sandbox_rows_with_environment(call->core->store, account,
								  call->subject, &err),
				    "snapshotsHoldingRemovedSecrets", snapshots),
			  &err);
}

void op_upgrade_environment(struct call *call)
{
	autoenvironment struct environment_row row = { 0 };
	struct error err;

	if (!find_named(call, &row))
		return;
	if (upgrade_rows_put(call->core->store, &row, &err) < 0)
		call_fail(call, &err);
	else
		upgrade_wait(row.id, call_await(call, row.id, answer_upgraded));
	core_wake(call->core, CHORE_JANITOR);
}
