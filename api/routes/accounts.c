#include "api/account/audit.h"
#include "api/account/ceilings.h"
#include "api/account/closing.h"
#include "api/account/quota.h"
#include "api/routes/page.h"
#include "api/routes/sandbox_json.h"
#include "api/store/pool.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define QUOTA_MAX 1000000000
#define CODE_MAX 128

struct founding {
	sqlite3 *db;
	const char *maker;
	struct account_row row;
	char *secret;
};

/* For an account that is no operator's, and is given no others. */
static void set_default_quotas(uint64_t quotas[QUOTA_KINDS])
{
	const uint64_t disk_mib_max = GIB * KIB / MIB;

	quotas[QUOTA_SANDBOXES] = 100;
	quotas[QUOTA_CPUS] = 32;
	quotas[QUOTA_MEMORY_MIB] = 32 * GIB / MIB;
	quotas[QUOTA_DISK_MIB] = MIN(pool_size_mib() / 2 ?: disk_mib_max, disk_mib_max);
	quotas[QUOTA_REQUESTS_PER_MINUTE] = 6000;
	quotas[QUOTA_BANDWIDTH_MBIT] = 500;
	quotas[QUOTA_DISK_BYTES_PER_SECOND] = 200 * MIB;
	quotas[QUOTA_DISK_OPS_PER_SECOND] = 10000;
}

static json_t *account_to_json(struct daemon *daemon, const struct account_row *row)
{
	struct error ignored;
	autojson json_t *environment = db_texts(
		db_query(daemon->db, &ignored, "SELECT name FROM environments WHERE id = ?", "t",
			 row->default_environment),
		&ignored);
	uint64_t used[QUOTA_KINDS] = { 0 };
	json_t *in_use = json_object();

	quota_read_use(daemon->db, row->serial, used, &ignored);
	for (unsigned i = 0; i <= QUOTA_DISK_MIB; i++)
		json_object_set_new(in_use, quota_names[i], json_integer(used[i]));
	return json_pack(
		"{ss ss? sb ss so so sb sO? so so}", "id", row->id, "name",
		row->state == ACCOUNT_ERASED ? NULL : row->name, "operator", row->is_operator,
		"state", account_state_name(row->state), "quotas",
		account_quotas_to_json(row->quotas), "inUse", in_use, "zeroDataRetention",
		row->zero_retention, "defaultEnvironment", json_array_get(environment, 0),
		"createdAt", json_from_time(row->created_ns), "erasedAfter",
		json_from_time(row->state == ACCOUNT_CLOSED ? row->closed_ns + REOPENING_NS : 0));
}

/* What an operator does to an account is in that account's log too. */
static void audit_account(struct request *request, const struct account_row *row)
{
	request->exchange->tag.concerned_account =
		row->serial == request->account ? 0 : row->serial;
	audit_set_subject(request->exchange, row->id);
}

bool request_find_account(struct request *request, const char *id_or_name, struct account_row *row)
{
	struct error err;

	if (*id_or_name && !caller_has_scopes(&request->caller, SCOPE_OPERATOR)) {
		answer_error(request->exchange, 403, "only an operator can name an account");
		return false;
	}

	int found = *id_or_name
			    ? account_rows_find(request->daemon->db, id_or_name, row, &err)
			    : account_rows_get(request->daemon->db, request->account, row, &err);

	if (found > 0)
		audit_account(request, row);
	return request_found(request, found, "account", id_or_name, &err);
}

/* Takes secret over. With none, err says why. */
static void answer_with_secret(struct request *request, unsigned status,
			       const struct account_row *row, const char *field, char *secret,
			       const struct error *err)
{
	if (secret)
		answer_json(request->exchange, status,
			    json_pack("{so ss}", "account", account_to_json(request->daemon, row),
				      field, secret));
	else
		answer_failure(request->exchange, err);
	free(secret);
}

/* An operator's first key can do anything, so no lesser key may bring one about. */
static bool may_get_key_of(struct request *request, const struct account_row *row)
{
	const struct key_row *own = &request->caller.key;

	if ((!row->is_operator && row->serial != request->account) ||
	    (own->scopes == SCOPES_ALL && !own->expires_ns))
		return true;
	answer_error(request->exchange, 403,
		     "this leads to a wider key than the one that asks; use the owner's key, or "
		     "the account's first");
	return false;
}

static void read_quotas(struct fields *f, uint64_t quotas[QUOTA_KINDS])
{
	json_t *given = fields_object(f, "quotas");
	struct error err;
	struct fields each = fields_begin(given, &err);

	for (unsigned i = 0; i < QUOTA_KINDS; i++)
		quotas[i] = fields_number(&each, quota_names[i], 0,
					  i == QUOTA_DISK_BYTES_PER_SECOND ? KIB * GIB : QUOTA_MAX,
					  quotas[i]);
	if (given && fields_finish(&each) < 0)
		fields_fail(f, "quotas", "is wrong: %.300s", err.text);
}

static int found_account(void *context, struct error *err)
{
	struct founding *new = context;

	if (account_rows_insert(new->db, &new->row, err) < 0)
		return name_is_taken("an account", new->row.name, err);
	new->secret = caller_first_key(new->db, &new->row, new->maker, err);
	return new->secret ? 0 : -1;
}

void route_create_account(struct request *request)
{
	struct founding new = { request->daemon->db, .maker = request->caller.key.id };
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	fields_require(&f, "name");
	snprintf(new.row.name, sizeof(new.row.name), "%s", fields_name(&f) ?: "");
	new.row.is_operator = fields_bool(&f, "operator", false);
	if (!new.row.is_operator)
		set_default_quotas(new.row.quotas);
	read_quotas(&f, new.row.quotas);
	if (!request_fields_ok(request, &f) || !may_get_key_of(request, &new.row))
		return;
	if (db_atomically(new.db, true, found_account, &new, &err) < 0) {
		free(new.secret);
		answer_failure(request->exchange, &err);
		return;
	}
	audit_account(request, &new.row);
	answer_with_secret(request, 201, &new.row, "secret", new.secret, &err);
}

static json_t *list_item(struct daemon *daemon, sqlite3_stmt *statement)
{
	struct account_row row;

	account_rows_read(statement, &row);
	return account_to_json(daemon, &row);
}

void route_list_accounts(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (request_fields_ok(request, &f))
		page_answer(request, page, "accounts",
			    account_rows_after(request->daemon->db, page.cursor, &err), list_item,
			    &err);
}

void route_get_account(struct request *request)
{
	struct account_row row;

	if (request_find_account(request, request->params[0], &row))
		answer_json(request->exchange, 200, account_to_json(request->daemon, &row));
}

static void store_and_answer(struct request *request, const struct account_row *row)
{
	struct error err;

	if (account_rows_update(request->daemon->db, row, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		answer_json(request->exchange, 200, account_to_json(request->daemon, row));
}

void route_change_account(struct request *request)
{
	struct account_row row;
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	if (!request_find_account(request, request->params[0], &row))
		return;
	read_quotas(&f, row.quotas);
	if (request_fields_ok(request, &f))
		store_and_answer(request, &row);
	ceilings_review(request->daemon);
}

void route_change_own_account(struct request *request)
{
	autoenvironment struct environment_row environment = { 0 };
	struct account_row row;
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *name = fields_string(&f, "defaultEnvironment", ENVIRONMENT_NAME_MAX);

	if (!request_fields_ok(request, &f) ||
	    (name && *name && !request_find_environment(request, name, &environment)) ||
	    !request_find_account(request, "", &row))
		return;
	if (name)
		memcpy(row.default_environment, environment.id, MACHINE_ID_SIZE);
	store_and_answer(request, &row);
}

void route_replace_first_key(struct request *request)
{
	struct account_row row;
	struct error err;

	if (request_has_no_fields(request) &&
	    request_find_account(request, request->params[0], &row) &&
	    may_get_key_of(request, &row))
		answer_with_secret(request, 200, &row, "secret",
				   account_renew_first_key(request->daemon, &row,
							   request->caller.key.id, &err),
				   &err);
}

static bool find_confirmed(struct request *request, struct account_row *row)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *confirmed = fields_string(&f, "confirm", ACCOUNT_NAME_MAX) ?: "";

	if (!request_find_account(request, request->params[0], row))
		return false;
	if (!text_equal(confirmed, row->name) && !text_equal(confirmed, row->id))
		fields_fail(&f, "confirm", "must be the account's name or id");
	return request_fields_ok(request, &f);
}

void route_close_account(struct request *request)
{
	struct account_row row;
	struct error err;

	if (find_confirmed(request, &row) && may_get_key_of(request, &row))
		answer_with_secret(
			request, 200, &row, "recoveryCode",
			account_close(request->daemon, &row, request->caller.key.id, &err), &err);
}

void route_erase_account(struct request *request)
{
	struct account_row row;
	struct error err;

	if (find_confirmed(request, &row))
		answer_outcome(request->exchange, account_erase(request->daemon, &row, &err), &err);
}

void route_reopen_account(struct request *request)
{
	struct account_row row;
	struct error err;

	if (request_has_no_fields(request) &&
	    request_find_account(request, request->params[0], &row) &&
	    may_get_key_of(request, &row))
		answer_with_secret(
			request, 200, &row, "secret",
			account_reopen(request->daemon, &row, request->caller.key.id, &err), &err);
}

void route_reopen_by_code(struct request *request)
{
	struct caller *caller = &request->caller;
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *code = fields_string(&f, "recoveryCode", CODE_MAX);

	fields_require(&f, "recoveryCode");
	if (!request_fields_ok(request, &f) ||
	    !request_found(request,
			   account_find_by_code(request->daemon->db, code, &caller->account, &err),
			   "closed account", "with that code", &err))
		return;
	audit_record(caller, request->exchange, "POST", "/v1/account/reopen");
	answer_with_secret(request, 200, &caller->account, "secret",
			   account_reopen(request->daemon, &caller->account, "", &err), &err);
}
