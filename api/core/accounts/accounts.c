#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/listing.h"
#include "api/core/upkeep/closing.h"
#include "api/model/objects/scopes.h"
#include "api/node/node.h"
#include "api/store/account_rows.h"
#include "api/store/environment_rows.h"

typedef char *account_change(struct core *core, struct account_row *row, const char *maker,
			     struct error *err);

/* For an account that is no operator's, and is given no others. */
static void set_default_quotas(uint64_t quotas[QUOTA_KINDS])
{
	const uint64_t disk_mib_max = GIB * KIB / MIB;

	quotas[QUOTA_SANDBOXES] = 100;
	quotas[QUOTA_CPUS] = 32;
	quotas[QUOTA_MEMORY_MIB] = 32 * GIB / MIB;
	quotas[QUOTA_DISK_MIB] = MIN(storage_size_mib() / 2 ?: disk_mib_max, disk_mib_max);
	quotas[QUOTA_REQUESTS_PER_MINUTE] = 6000;
	quotas[QUOTA_BANDWIDTH_MBIT] = 500;
	quotas[QUOTA_DISK_BYTES_PER_SECOND] = 200 * MIB;
	quotas[QUOTA_DISK_OPS_PER_SECOND] = 10000;
}

static void read_quotas(const json_t *input, uint64_t quotas[QUOTA_KINDS])
{
	for (unsigned i = 0; i < QUOTA_KINDS; i++)
		quotas[i] = number_or(given(input, "quotas"), quota_names[i], quotas[i]);
}

static json_t *account_to_json(void *core, const void *account)
{
	struct store *store = ((struct core *)core)->store;
	const struct account_row *row = account;
	uint64_t used[QUOTA_KINDS] = { 0 };
	json_t *in_use = json_object();
	struct error ignored;

	account_rows_read_use(store, row->serial, used, &ignored);
	for (unsigned i = 0; i <= QUOTA_DISK_MIB; i++)
		json_object_set_new(in_use, quota_names[i], json_integer(used[i]));
	return json_pack(
		"{ss ss? sb ss so so sb so so so}", "id", row->id, "name",
		row->state == ACCOUNT_ERASED ? NULL : row->name, "operator", row->is_operator,
		"state", account_state_name(row->state), "quotas",
		account_quotas_to_json(row->quotas), "inUse", in_use, "zeroDataRetention",
		row->zero_retention, "defaultEnvironment",
		environment_rows_name(store, row->default_environment), "createdAt",
		json_from_time(row->created_ns), "erasedAfter",
		json_from_time(row->state == ACCOUNT_CLOSED ? row->closed_ns + REOPENING_NS : 0));
}

static void change_for_secret(struct call *call, struct account_row *row, account_change *change,
			      const char *field)
{
	struct error err;
	autofree char *secret = change(call->core, row, call->caller.key.id, &err);

	if (!secret) {
		call_fail(call, &err);
		return;
	}
	audit_set_account(call, row);
	call_give(call,
		  json_pack("{so ss}", "account", account_to_json(call->core, row), field, secret));
}

/* An operator's first key can do anything, so no lesser key may bring one about. */
static bool may_get_key_of(struct call *call, const struct account_row *row)
{
	const struct key_row *own = &call->caller.key;

	if ((!row->is_operator && row->serial != call->caller.account.serial) ||
	    (own->scopes == SCOPES_ALL && !own->expires_ns))
		return true;
	return call_refuse(call, FAULT_FORBIDDEN,
			   "this leads to a wider key than the one that asks; use the owner's key, "
			   "or the account's first");
}

void op_create_account(struct call *call)
{
	struct account_row row = { .is_operator = flag_or(call->input, "operator", false) };

	copy_text(row.name, text_field(call->input, "name"));
	if (!row.is_operator)
		set_default_quotas(row.quotas);
	read_quotas(call->input, row.quotas);
	if (may_get_key_of(call, &row))
		change_for_secret(call, &row, account_found, "secret");
}

void op_list_accounts(struct call *call)
{
	struct page page = page_of(call, account_to_json);
	struct error err;

	page_give(call, "accounts", &page, account_rows_list(call->core->store, &page, &err), &err);
}

void op_get_account(struct call *call)
{
	struct account_row row;

	if (find_account(call, &row))
		call_give(call, account_to_json(call->core, &row));
}

static void store_and_answer(struct call *call, const struct account_row *row)
{
	struct error err;

	if (account_rows_update(call->core->store, row, &err) < 0)
		call_fail(call, &err);
	else
		call_give(call, account_to_json(call->core, row));
}

void op_change_account(struct call *call)
{
	struct account_row row;

	if (!find_account(call, &row))
		return;
	read_quotas(call->input, row.quotas);
	store_and_answer(call, &row);
	core_wake(call->core, CHORE_CEILINGS);
}

void op_change_own_account(struct call *call)
{
	const char *name = given_text(call->input, "defaultEnvironment");
	autoenvironment struct environment_row environment = { 0 };
	struct account_row row;

	if ((name && *name && !find_environment(call, name, &environment)) ||
	    !find_account(call, &row))
		return;
	if (name)
		memcpy(row.default_environment, environment.id, MACHINE_ID_SIZE);
	store_and_answer(call, &row);
}

void op_replace_first_key(struct call *call)
{
	struct account_row row;

	if (find_account(call, &row) && may_get_key_of(call, &row))
		change_for_secret(call, &row, account_renew_first_key, "secret");
}

static bool find_confirmed(struct call *call, struct account_row *row)
{
	const char *confirmed = text_field(call->input, "confirm");

	return find_account(call, row) &&
	       (text_equal(confirmed, row->name) || text_equal(confirmed, row->id) ||
		call_refuse_field(call, "confirm", "must be the account's name or id"));
}

void op_close_account(struct call *call)
{
	struct account_row row;

	if (find_confirmed(call, &row) && may_get_key_of(call, &row))
		change_for_secret(call, &row, account_close, "recoveryCode");
}

void op_erase_account(struct call *call)
{
	struct account_row row;
	struct error err;

	if (find_confirmed(call, &row))
		call_give_outcome(call, account_erase(call->core, &row, &err), &err);
}

void op_reopen_account(struct call *call)
{
	struct account_row row;

	if (find_account(call, &row) && may_get_key_of(call, &row))
		change_for_secret(call, &row, account_reopen, "secret");
}

void op_reopen_by_code(struct call *call)
{
	struct account_row *row = &call->caller.account;
	uint8_t hash[SECRET_HASH_SIZE];
	struct error err;

	secret_hash(text_field(call->input, "recoveryCode"), hash);
	if (!call_found(call, account_rows_by_code(call->core->store, hash, row, &err),
			"closed account", "with that code", &err))
		return;
	audit_record(call);
	change_for_secret(call, row, account_reopen, "secret");
}
