#include "api/account/audit.h"
#include "api/routes/page.h"
#include "api/routes/pending.h"
#include "api/routes/sandbox_json.h"
#include "api/sandbox/snapshots.h"
#include "api/secrets/content.h"
#include "api/secrets/upgrade.h"
#include "lib/base/clock.h"
#include "lib/base/random.h"

#define ENVIRONMENTS_MAX 256

static json_t *environment_to_json(const struct environment_row *row)
{
	json_t *object = json_pack(
		"{ss ss sI sb so so}", "id", row->id, "name", row->name, "version",
		(json_int_t)row->version, "thirdParty", row->is_for_third_parties, "createdAt",
		json_from_time(row->created_ns), "updatedAt", json_from_time(row->updated_ns));

	json_object_update_new(object, content_to_json(row->content));
	return object;
}

bool request_find_environment(struct request *request, const char *id_or_name,
			      struct environment_row *row)
{
	struct error err;
	int found =
		environment_rows_find(request->daemon->db, request->account, id_or_name, row, &err);

	if (found > 0 && !id_list_allows(request->caller.key.environments, row->id))
		found = 0;
	if (found > 0)
		audit_set_named_subject(request->exchange, row->id, row->name);
	return request_found(request, found, "environment", id_or_name, &err);
}

static void store_next_version(struct request *request, struct environment_row *row,
			       unsigned status)
{
	struct error err;

	row->version++;
	row->updated_ns = clock_wall_ns();
	row->created_ns = row->created_ns ?: row->updated_ns;
	if (environment_rows_put(request->daemon->db, row, &err) < 0) {
		name_is_taken("an environment", row->name, &err);
		answer_failure(request->exchange, &err);
		return;
	}
	audit_set_named_subject(request->exchange, row->id, row->name);
	answer_json(request->exchange, status, environment_to_json(row));
}

void route_create_environment(struct request *request)
{
	autoenvironment struct environment_row row = { .account = request->account,
						       .content = content_new() };
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	fields_require(&f, "name");
	snprintf(row.name, sizeof(row.name), "%s", fields_name(&f) ?: "");
	row.is_for_third_parties = fields_bool(&f, "thirdParty", false);
	content_change(&f, row.content);
	random_hex(row.id, MACHINE_ID_DIGITS);
	if (!request_fields_ok(request, &f))
		return;
	if (db_number(db_query(request->daemon->db, &err,
			       "SELECT count(*) FROM environments WHERE account = ?", "i",
			       row.account),
		      &err) >= ENVIRONMENTS_MAX)
		answer_error(request->exchange, 403,
			     "an account has at most %d environments; delete some",
			     ENVIRONMENTS_MAX);
	else
		store_next_version(request, &row, 201);
}

void route_change_environment(struct request *request)
{
	autoenvironment struct environment_row row = { 0 };
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	if (!request_find_environment(request, request->params[0], &row))
		return;
	content_change(&f, row.content);
	if (request_fields_ok(request, &f))
		store_next_version(request, &row, 200);
}

static json_t *list_item(struct daemon *daemon, sqlite3_stmt *statement)
{
	autoenvironment struct environment_row row = { 0 };

	environment_rows_read(statement, &row);
	return environment_to_json(&row);
}

void route_list_environments(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (request_fields_ok(request, &f))
		page_answer(
			request, page, "environments",
			environment_rows_after(request->daemon->db, request->account, page.cursor,
					       caller_reach(&request->caller).environments, &err),
			list_item, &err);
}

void route_get_environment(struct request *request)
{
	autoenvironment struct environment_row row = { 0 };

	if (request_find_environment(request, request->params[0], &row))
		answer_json(request->exchange, 200, environment_to_json(&row));
}

void route_delete_environment(struct request *request)
{
	autoenvironment struct environment_row row = { 0 };
	struct error err;

	if (request_find_environment(request, request->params[0], &row))
		answer_outcome(request->exchange, upgrade_to_nothing(request->daemon, &row, &err),
			       &err);
}

/* sql takes the account and the environment. item may give NULL, for a row that is left out. */
static json_t *list_users(const struct pending *pending, const char *sql, page_item *item,
			  struct error *err)
{
	autofinalize sqlite3_stmt *query =
		db_query(pending->daemon->db, err, sql, "it", pending->account, pending->subject);
	autojson json_t *items = json_array();
	int found;

	while ((found = db_step(query, err)) > 0)
		json_array_append_new(items, item(pending->daemon, query));
	return found < 0 ? NULL : json_incref(items);
}

static json_t *sandbox_item(struct daemon *daemon, sqlite3_stmt *row)
{
	return json_pack("{ss ss? so}", "id", db_text(row, 0), "name", sqlite3_column_text(row, 1),
			 "stateReason", json_from_text((const char *)sqlite3_column_text(row, 2)));
}

static json_t *stale_snapshot_item(struct daemon *daemon, sqlite3_stmt *row)
{
	return snapshots_hold_removed_secrets(db_text(row, 0))
		       ? json_pack("{ss ss?}", "id", db_text(row, 0), "name",
				   sqlite3_column_text(row, 1))
		       : NULL;
}

#define OF_ENVIRONMENT " WHERE account = ? AND " SQL_ENVIRONMENT_ID " = ?"

static void answer_upgraded(struct pending *pending)
{
	struct error err;
	autojson json_t *sandboxes =
		list_users(pending,
			   "SELECT id, name, state_reason FROM sandboxes" OF_ENVIRONMENT
			   " AND state != 'deleting'",
			   sandbox_item, &err);
	autojson json_t *snapshots =
		list_users(pending, "SELECT id, name FROM snapshots" OF_ENVIRONMENT,
			   stale_snapshot_item, &err);

	if (sandboxes && snapshots)
		answer_json(pending->exchange, 200,
			    json_pack("{sO sO}", "sandboxes", sandboxes,
				      "snapshotsHoldingRemovedSecrets", snapshots));
	else
		answer_failure(pending->exchange, &err);
}

void route_upgrade_environment(struct request *request)
{
	autoenvironment struct environment_row row = { 0 };
	struct error err;

	if (!request_has_no_fields(request) ||
	    !request_find_environment(request, request->params[0], &row))
		return;
	if (upgrade_begin(request->daemon, &row, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		upgrade_wait(request->daemon, row.id,
			     pending_begin(request, row.id, answer_upgraded));
}
