/* The audit log and the usage records. */
#include "api/account/audit.h"
#include "api/account/usage.h"
#include "api/http/query.h"
#include "api/routes/page.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define LATEST_SECONDS (INT64_MAX / (int64_t)NS_PER_S)

struct selection {
	struct account_row account;
	int64_t from_ns, to_ns;
};

static const char *read_text(struct request *request, struct fields *f, const char *name,
			     struct buffer *text)
{
	return fields_any(f, name) && query_bytes(buffer_text(&request->exchange->request.target),
						  name, text)
		       ? buffer_text(text)
		       : NULL;
}

static int64_t read_time(struct request *request, struct fields *f, const char *name,
			 int64_t fallback)
{
	autobuffer struct buffer text = { 0 };
	struct error ignored;

	if (!read_text(request, f, name, &text))
		return fallback;

	int64_t seconds =
		db_number(db_query(request->daemon->db, &ignored,
				   "SELECT coalesce(iif(?1 GLOB '[0-9][0-9][0-9][0-9]-*', "
				   "max(unixepoch(?1), 0), NULL), -1)",
				   "t", buffer_text(&text)),
			  &ignored);

	if (seconds < 0)
		fields_fail(f, name, "must be a time like 2026-01-31 or 2026-01-31T12:00:00Z");
	return MIN(seconds, LATEST_SECONDS) * (int64_t)NS_PER_S;
}

/* It answers if it gives false. */
static bool read_selection(struct request *request, struct fields *f, struct selection *selection)
{
	autobuffer struct buffer name = { 0 };

	read_text(request, f, "account", &name);
	selection->from_ns = read_time(request, f, "from", 0);
	selection->to_ns = read_time(request, f, "to", INT64_MAX);
	return request_fields_ok(request, f) &&
	       request_find_account(request, buffer_text(&name), &selection->account);
}

/* sql takes the account, the two times and the cursor. */
static void list(struct request *request, const char *name, const char *sql, page_item *item)
{
	struct selection selection;
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (read_selection(request, &f, &selection))
		page_answer(request, page, name,
			    db_query(request->daemon->db, &err, sql, "iiii",
				     selection.account.serial, selection.from_ns, selection.to_ns,
				     page.cursor),
			    item, &err);
}

static json_t *audit_item(struct daemon *daemon, sqlite3_stmt *row)
{
	int status = sqlite3_column_int(row, 7);

	return json_pack(
		"{ss? ss? ss? sI so ss? ss? ss? ss ss? so?}", "keyName",
		sqlite3_column_text(row, 8), "subjectName", sqlite3_column_text(row, 9), "by",
		sqlite3_column_text(row, 10), "repeats", sqlite3_column_int64(row, 11), "time",
		json_from_time(sqlite3_column_int64(row, 1)), "keyId",
		text_or_null(db_text(row, 2)), "fromSandbox", text_or_null(db_text(row, 3)),
		"address", text_or_null(db_text(row, 4)), "action", db_text(row, 5), "subject",
		text_or_null(db_text(row, 6)), "status", status ? json_integer(status) : NULL);
}

#define IN_PAGE " AND time_ns >= ?2 AND time_ns < ?3 AND serial > ?4"
#define ACCOUNT_NAME(condition) \
	"(SELECT name FROM accounts WHERE state != 'erased' AND " condition ")"

void route_list_audit(struct request *request)
{
	audit_flush();
	list(request, "records",
	     "SELECT serial, time_ns, key_id, from_sandbox, peer, action, subject, status, "
	     "key_name, "
	     "coalesce(subject_name, " ACCOUNT_NAME(
		     "public_id = subject") "), "
					    "iif(is_by_retention, 'retention', NULL), repeats "
					    "FROM audit WHERE account = ?1" IN_PAGE
					    /* The operator's key and address are not the
					       account's to know. */
					    " UNION ALL SELECT serial, time_ns, NULL, NULL, "
					    "NULL, action, subject, status, NULL, " ACCOUNT_NAME(
						    "id = ?1") ", rtrim('operator ' || "
							       "coalesce(" ACCOUNT_NAME(
								       "id = "
								       "accoun"
								       "t") ", "
									    "''"
									    "))"
									    ", "
									    "re"
									    "pe"
									    "at"
									    "s "
									    "FR"
									    "OM"
									    " a"
									    "ud"
									    "it"
									    " W"
									    "HE"
									    "RE"
									    " c"
									    "on"
									    "ce"
									    "rn"
									    "s "
									    "= "
									    "?"
									    "1" IN_PAGE " O"
									    "RD"
									    "ER"
									    " B"
									    "Y "
									    "se"
									    "ri"
									    "a"
									    "l",
	     audit_item);
}

static json_t *usage_item(struct daemon *daemon, sqlite3_stmt *row)
{
	return json_pack("{ss sI sI sI so so}", "sandboxId", db_text(row, 1), "cpus",
			 sqlite3_column_int64(row, 2), "memoryMib", sqlite3_column_int64(row, 3),
			 "diskMib", sqlite3_column_int64(row, 4), "startedAt",
			 json_from_time(sqlite3_column_int64(row, 5)), "endedAt",
			 json_from_time(sqlite3_column_int64(row, 6)));
}

void route_list_usage(struct request *request)
{
	list(request, "records",
	     "SELECT serial, sandbox_id, cpus, memory_mib, disk_mib, started_ns, ended_ns FROM "
	     "usage "
	     "WHERE account = ?1 AND ended_ns > ?2 AND started_ns < ?3 AND serial > ?4 ORDER BY "
	     "serial",
	     usage_item);
}

/* With the states that sandboxes are in now, which have no record yet. */
void route_get_usage(struct request *request)
{
	struct selection selection;
	struct error err;
	struct fields f = fields_begin(request->query, &err);

	if (!read_selection(request, &f, &selection))
		return;

	autofinalize sqlite3_stmt *query = db_query(
		request->daemon->db, &err,
		"SELECT round(total(cpus * seconds), 3), round(total(memory_mib * seconds), 3), "
		"round(total(disk_mib * seconds), 3) FROM ("
		"SELECT *, max(min(ended_ns, ?3) - max(started_ns, ?2), 0) / 1e9 AS seconds FROM ("
		"SELECT cpus, memory_mib, disk_mib, started_ns, ended_ns FROM usage WHERE account "
		"= ?1 "
		"UNION ALL SELECT " SQL_HELD_BY(
			"s") ", since_ns, now_ns() FROM sandboxes s WHERE account = ?1 AND state "
			     "NOT IN ('creating', 'deleting')))",
		"iii", selection.account.serial, selection.from_ns, selection.to_ns);

	if (db_step(query, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		answer_json(request->exchange, 200,
			    json_pack("{sf sf sf}", "vcpuSeconds", sqlite3_column_double(query, 0),
				      "memoryMibSeconds", sqlite3_column_double(query, 1),
				      "diskMibSeconds", sqlite3_column_double(query, 2)));
}
