#include "api/account/audit.h"
#include "api/auth/access.h"
#include "api/routes/page.h"
#include "api/webhook/delivery.h"
#include "api/webhook/outbox.h"
#include "api/webhook/signature.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/net/destination.h"

#define WEBHOOKS_MAX 16
#define OLD_SECRETS_MAX 10
#define URL_MAX 2048
#define OVERLAP_MS_DEFAULT (UINT64_C(24) * 3600 * 1000)
#define SELECT                                                                       \
	"SELECT serial, id, url, events, created_ns, disabled_reason FROM webhooks " \
	"WHERE account = ? AND "

static json_t *webhook_item(struct daemon *daemon, sqlite3_stmt *row)
{
	autobuffer struct buffer url = { 0 };

	unseal_bytes(db_text(row, 2), &url);
	return json_pack("{ss ss so so so}", "id", db_text(row, 1), "url", buffer_text(&url),
			 "events", json_loads(db_text(row, 3), 0, NULL), "createdAt",
			 json_from_time(sqlite3_column_int64(row, 4)), "disabledReason",
			 json_from_text(text_or_null(db_text(row, 5))));
}

/* It answers if it gives NULL. */
static json_t *find(struct request *request, const char *id)
{
	struct error err;
	autofinalize sqlite3_stmt *query =
		db_query(request->daemon->db, &err, SELECT "id = ?", "it", request->account, id);

	if (!request_found(request, db_step(query, &err), "webhook", id, &err))
		return NULL;
	audit_set_subject(request->exchange, id);
	return webhook_item(request->daemon, query);
}

static void answer_with_secret(struct request *request, unsigned status, const char *id,
			       const char *secret)
{
	json_t *webhook = find(request, id);

	if (json_object_set_new(webhook, "secret", json_string(secret)) == 0)
		answer_json(request->exchange, status, webhook);
}

/* So that a mistake shows now. What counts is the check of each delivery. */
static void check_url(struct daemon *daemon, struct fields *f, const char *url)
{
	const char *rest = text_after(url, "https://") ?: text_after(url, "http://") ?: "";
	size_t authority_len = strcspn(rest, "/?#");
	const char *sign = memrchr(rest, '@', authority_len), *start = sign ? sign + 1 : rest;
	autofree char *host = *start == '[' ? xstrndup(start + 1, strcspn(start + 1, "]"))
					    : xstrndup(start, strcspn(start, ":/?#"));
	autojson json_t *rules = daemon_destination_rules(daemon);

	if (!text_is_name(url, URL_MAX, "-._~:/?#[]@!$&'()*+,;=%") ||
	    !text_is_name(host, DNS_NAME_MAX, "-._:"))
		fields_fail(f, "url", "must be like https://example.com/hook, in ASCII");
	else if (!destination_may_be_allowed(rules, host))
		fields_fail(f, "url", "is refused: " DESTINATION_REFUSED);
}

static char *read_events(struct fields *f)
{
	unsigned wanted = fields_set(f, "events", event_types, EVENT_TYPES) ?: ~0u;
	autojson json_t *events = json_array();

	for (unsigned i = 0; i < EVENT_TYPES; i++)
		if (wanted & BIT(i))
			json_array_append_new(events, json_string(event_types[i]));
	return json_dumps(events, JSON_COMPACT);
}

void route_create_webhook(struct request *request)
{
	sqlite3 *db = request->daemon->db;
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *url = fields_string(&f, "url", URL_MAX) ?: "";
	autofree char *events = read_events(&f), *secret = signature_draw_secret();
	char id[MACHINE_ID_SIZE];

	check_url(request->daemon, &f, url);
	random_hex(id, MACHINE_ID_DIGITS);
	if (!request_fields_ok(request, &f))
		return;
	if (db_number(db_query(db, &err, "SELECT count(*) FROM webhooks WHERE account = ?", "i",
			       request->account),
		      &err) >= WEBHOOKS_MAX)
		answer_error(request->exchange, 403,
			     "an account has at most %d webhooks; delete one", WEBHOOKS_MAX);
	else if (outbox_arm(db, &err) < 0 ||
		 access_note(db, request->exchange, ACCESS_WEBHOOK, id, "", &err) < 0 ||
		 db_commit(db_query(db, &err,
				    "INSERT INTO webhooks (id, account, url, events, secret, "
				    "created_ns) VALUES (?, ?, seal(?), ?, seal(?), now_ns())",
				    "tittt", id, request->account, url, events, secret),
			   true, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		answer_with_secret(request, 201, id, secret);
}

void route_list_webhooks(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (request_fields_ok(request, &f))
		page_answer(request, page, "webhooks",
			    db_query(request->daemon->db, &err, SELECT "serial > ? ORDER BY serial",
				     "ii", request->account, page.cursor),
			    webhook_item, &err);
}

void route_delete_webhook(struct request *request)
{
	autojson json_t *webhook = find(request, request->params[0]);
	struct error err;

	if (webhook)
		answer_outcome(request->exchange,
			       db_commit(db_query(request->daemon->db, &err,
						  "DELETE FROM webhooks WHERE id = ?", "t",
						  request->params[0]),
					 true, &err),
			       &err);
}

struct rotation {
	sqlite3 *db;
	const char *id, *secret;
	uint64_t overlap_ms;
};

static int rotate(void *context, struct error *err)
{
	const struct rotation *r = context;

	if (db_commit(
		    db_query(r->db, err,
			     "INSERT INTO old_webhook_secrets (webhook_id, secret, ends_ns) "
			     "SELECT id, secret, now_ns() + ?1 FROM webhooks WHERE id = ?2 AND ?1",
			     "it", r->overlap_ms * NS_PER_MS, r->id),
		    false, err) < 0 ||
	    db_execute(r->db, "DELETE FROM old_webhook_secrets WHERE ends_ns <= now_ns()", err) < 0)
		return -1;
	return db_commit(db_query(r->db, err, "UPDATE webhooks SET secret = seal(?) WHERE id = ?",
				  "tt", r->secret, r->id),
			 false, err);
}

void route_rotate_webhook(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	autofree char *secret = signature_draw_secret();
	struct rotation rotation = { request->daemon->db, request->params[0], secret,
				     fields_number(&f, "overlapMs", 0, DURATION_MS_MAX,
						   OVERLAP_MS_DEFAULT) };
	autojson json_t *webhook =
		request_fields_ok(request, &f) ? find(request, rotation.id) : NULL;

	if (!webhook)
		return;
	if (rotation.overlap_ms &&
	    db_number(db_query(rotation.db, &err,
			       "SELECT count(*) FROM old_webhook_secrets WHERE webhook_id = ? AND "
			       "ends_ns > now_ns()",
			       "t", rotation.id),
		      &err) >= OLD_SECRETS_MAX)
		answer_error(request->exchange, 409,
			     "%d old secrets still sign, which is the limit; rotate with an "
			     "overlap of 0, or wait for one to end",
			     OLD_SECRETS_MAX);
	else if (db_atomically(rotation.db, true, rotate, &rotation, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		answer_with_secret(request, 200, rotation.id, secret);
}

void route_enable_webhook(struct request *request)
{
	autojson json_t *webhook = find(request, request->params[0]);
	struct error err;

	if (!webhook)
		return;
	if (db_commit(db_query(request->daemon->db, &err,
			       "UPDATE webhooks SET disabled_reason = NULL, failing_since_ns = 0, "
			       "paused_until_ns = 0 WHERE id = ?",
			       "t", request->params[0]),
		      true, &err) < 0) {
		answer_failure(request->exchange, &err);
		return;
	}
	deliveries_wake(request->daemon);
	json_object_set_new(webhook, "disabledReason", json_null());
	answer_json(request->exchange, 200, json_incref(webhook));
}

static json_t *delivery_item(struct daemon *daemon, sqlite3_stmt *row)
{
	bool is_pending = sqlite3_column_int(row, 9);
	const char *error = text_or_null(db_text(row, 8));
	int status = sqlite3_column_int(row, 7);

	return json_pack("{ss ss so so ss si so so? so}", "id", db_text(row, 1), "type",
			 db_text(row, 2), "data", json_loads(db_text(row, 3), 0, NULL), "createdAt",
			 json_from_time(sqlite3_column_int64(row, 4)), "state",
			 is_pending ? "pending"
			 : error    ? "failed"
				    : "delivered",
			 "attempts", sqlite3_column_int(row, 5), "nextAttemptAt",
			 json_from_time(sqlite3_column_int64(row, 6)), "status",
			 status ? json_integer(status) : NULL, "error", json_from_text(error));
}

void route_list_deliveries(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);
	autojson json_t *webhook =
		request_fields_ok(request, &f) ? find(request, request->params[0]) : NULL;

	if (webhook)
		page_answer(
			request, page, "deliveries",
			db_query(
				request->daemon->db, &err,
				"SELECT d.serial, d.id, type, data, d.created_ns, attempts, "
				"iif(disabled_reason IS NULL, max(due_ns, paused_until_ns), NULL), "
				"status, error, due_ns IS NOT NULL FROM deliveries d JOIN webhooks "
				"w ON w.id = webhook_id "
				"WHERE webhook_id = ? AND d.serial > ? ORDER BY d.serial",
				"ti", request->params[0], page.cursor),
			delivery_item, &err);
}
