/* What handlers have in common. */
#include "api/account/audit.h"
#include "api/image/import.h"
#include "api/operation/catalog.h"
#include "api/operation/schema.h"
#include "api/routes/table.h"
#include "api/sandbox/agent_call.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

bool request_fields_ok(struct request *request, struct fields *f)
{
	if (fields_finish(f) == 0)
		return true;
	answer_error(request->exchange, 400, "%s", f->err->text);
	return false;
}

bool request_has_no_fields(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	return request_fields_ok(request, &f);
}

bool request_fits_schema(struct request *request)
{
	json_t *operation = catalog_find(request->route->method, request->route->pattern);
	struct error err;

	if (schema_check(json_object_get(operation, "input"), request->body, &err) == 0)
		return true;
	answer_error(request->exchange, 400, "%s", err.text);
	return false;
}

bool request_has_leave(struct request *request, enum tool_leave leave, const char *what)
{
	if (caller_has_leave(&request->caller, leave))
		return true;

	autofree char *remedy = tool_rules_remedy(leave);

	answer_error(request->exchange, 403, "a tool may not %s; %s", what, remedy);
	return false;
}

const char *request_bearer(const struct exchange *exchange)
{
	const char *header = http_header(&exchange->request, "Authorization") ?: "";

	return strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0 ? header + strlen("Bearer ")
								      : "";
}

bool request_found(struct request *request, int found, const char *kind, const char *name,
		   const struct error *err)
{
	if (found < 0)
		answer_failure(request->exchange, err);
	else if (!found)
		answer_error(request->exchange, 404, "there is no %s %.300s", kind,
			     text_after(name, KEY_PREFIX) ? "by that name" : name);
	return found > 0;
}

bool request_find_sandbox(struct request *request, struct sandbox_row *row)
{
	struct error err;
	autofinalize sqlite3_stmt *query =
		sandbox_rows_find(request->daemon->db, request->account, request->params[0], &err);
	int found = sandbox_rows_next(query, row, &err);

	if (found > 0 && !caller_reaches(&request->caller, row->id, &row->spec))
		found = 0;
	if (!request_found(request, found, "sandbox", request->params[0], &err))
		return false;
	audit_set_named_subject(request->exchange, row->id, row->name);
	if (!request->monitors ||
	    !(row->spec.monitoring_off || request->caller.account.monitoring_off))
		return true;
	answer_error(request->exchange, 409,
		     "monitoring is off for this sandbox, so that is not kept; a new one can have "
		     "it on");
	return false;
}

bool request_find_sandbox_id(struct request *request, char id[MACHINE_ID_SIZE])
{
	autorow struct sandbox_row row = { 0 };
	bool found = request_find_sandbox(request, &row);

	memcpy(id, row.id, MACHINE_ID_SIZE);
	return found;
}

bool request_find_lasting_sandbox(struct request *request, struct sandbox_row *row)
{
	if (!request_find_sandbox(request, row))
		return false;
	if (row->ephemeral)
		answer_error(
			request->exchange, 409,
			"sandbox %s ends with the command that it was made for; 'sbx new' makes "
			"one that can be saved",
			row->id);
	return !row->ephemeral;
}

int name_is_taken(const char *kind, const char *name, struct error *err)
{
	if (err->code == EEXIST)
		snprintf(err->text, sizeof(err->text),
			 "%s named %s exists already; choose another name", kind, name);
	return -1;
}

static unsigned status_for(int code)
{
	switch (code) {
	case IMPORT_REFUSED:
		return 400;
	case CALLER_REFUSED:
		return 403;
	case EEXIST:
	case ECANCELED:
	case SANDBOX_WRONG_STATE:
		return 409;
	case AGENT_REFUSED:
		return 502;
	case ESHUTDOWN:
	case ENOSPC:
	case EAGAIN:
		return 503;
	default:
		return 500;
	}
}

void answer_failure(struct exchange *exchange, const struct error *failure)
{
	answer_error(exchange, status_for(failure->code), "%s%s", failure->text,
		     failure->code == ENOSPC ? "; delete sandboxes, snapshots or images, or free "
					       "space under the state folder"
					     : "");
}

void answer_outcome(struct exchange *exchange, int result, const struct error *err)
{
	if (result < 0)
		answer_failure(exchange, err);
	else
		exchange_answer(exchange, 204, NULL, NULL, 0);
}
