#include "api/webhook/delivery.h"

#include "api/http/answer.h"
#include "api/image/tool_run.h"
#include "api/store/db.h"
#include "api/webhook/retry.h"
#include "api/webhook/signature.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* Retries may take only a part of them, so that receivers which are dead leave room for others. */
#define ATTEMPTS_AT_ONCE 256
#define RETRIES_AT_ONCE 128
#define SLEEP_MS_MAX 60000
#define AFTER_FAILURE_MS 5000
#define LOG_KEPT 1000

struct attempt {
	LIST_ENTRY(attempt) link;
	struct job job;
	struct daemon *daemon;
	char webhook_id[MACHINE_ID_SIZE];
	int64_t serial;
	uint64_t failing_since_ns; /* 0 if the last attempt at this webhook succeeded */
	char *request;
	struct tool_watch watch;
	struct setback setback;
	const struct error *failure;
};

/* Each webhook's next one. */
#define NEXT                                                                                    \
	"SELECT d.serial, w.id, max(d.due_ns, w.paused_until_ns) AS due, d.attempts, d.id, "    \
	"d.type, "                                                                              \
	"d.data, d.created_ns, w.url, w.failing_since_ns, w.secret, "                           \
	"(SELECT json_group_array(secret) FROM old_webhook_secrets "                            \
	"WHERE webhook_id = w.id AND ends_ns > now_ns()) "                                      \
	"FROM webhooks w CROSS JOIN deliveries d ON d.serial = (SELECT serial FROM deliveries " \
	"WHERE webhook_id = w.id AND due_ns IS NOT NULL ORDER BY due_ns, serial LIMIT 1) "      \
	"WHERE w.disabled_reason IS NULL ORDER BY due"

enum {
	SERIAL,
	WEBHOOK_ID,
	DUE_NS,
	ATTEMPTS,
	EVENT_ID,
	TYPE,
	DATA,
	CREATED_NS,
	URL,
	FAILING_SINCE_NS,
	SECRET,
	OLD_SECRETS
};

static char *compose(struct daemon *daemon, sqlite3_stmt *next)
{
	autojson json_t *event = json_pack("{ss so so?}", "type", db_text(next, TYPE), "timestamp",
					   json_from_time(sqlite3_column_int64(next, CREATED_NS)),
					   "data", json_loads(db_text(next, DATA), 0, NULL));
	autofree char *body = json_dumps(event, JSON_COMPACT);
	autojson json_t *secrets = json_loads(db_text(next, OLD_SECRETS), 0, NULL);
	autobuffer struct buffer url = { 0 }, signatures = { 0 };
	const char *id = db_text(next, EVENT_ID);
	unsigned long long now = clock_wall_ns() / NS_PER_S;

	unseal_bytes(db_text(next, URL), &url);
	json_array_insert_new(secrets, 0, json_string(db_text(next, SECRET)));
	for (size_t i = 0; i < json_array_size(secrets); i++) {
		autobuffer struct buffer secret = { 0 };

		if (unseal_bytes(json_string_value(json_array_get(secrets, i)), &secret))
			signature_append(&signatures, buffer_text(&secret), id, now, body);
	}

	autojson json_t *request = json_pack(
		"{ss ss so s[sooo]}", "url", buffer_text(&url), "body", body, "rules",
		daemon_destination_rules(daemon), "headers", "Content-Type: application/json",
		json_sprintf("webhook-id: %s", id), json_sprintf("webhook-timestamp: %llu", now),
		json_sprintf("webhook-signature:%s", buffer_text(&signatures)));

	return json_dumps(request, JSON_COMPACT);
}

static int send_one(struct job *job, struct error *err)
{
	struct attempt *attempt = container_of(job, struct attempt, job);
	struct tool_run run = { attempt->daemon->setup->courier_fd,
				(char *[]){ "sbx-courier", NULL },
				attempt->request,
				{ -1, -1, -1 } };
	autojson json_t *result = tool_run(&run, &attempt->watch, err);

	if (!result)
		return -1;
	attempt->setback.status = number_field(result, "status");
	attempt->setback.retry_after_s = number_field(result, "retryAfter");
	if (attempt->setback.status / 100 == 2)
		return 0;
	return error_set(err, 0,
			 attempt->setback.status / 100 == 3 ? "redirects are not followed"
							    : "the receiver did not accept it");
}

/* NULL if the webhook stays enabled. */
static char *reason_to_disable(const struct attempt *attempt, const struct retry *retry)
{
	char since[CLOCK_TEXT_SIZE];

	if (retry->is_gone)
		return xstrdup("the receiver answered 410 Gone");
	clock_format(attempt->failing_since_ns, since);
	return retry->is_dead ? xasprintf("every attempt has failed since %s; the last: %s", since,
					  attempt->failure->text)
			      : NULL;
}

static int record(void *context, struct error *err)
{
	struct attempt *attempt = context;
	const struct error *failure = attempt->failure;
	sqlite3 *db = attempt->daemon->db;
	uint64_t now = clock_wall_ns(), since = MIN(attempt->failing_since_ns ?: now, now);

	attempt->setback.failing_for_s = (now - since) / NS_PER_S;

	struct retry retry = failure ? retry_after(&attempt->setback) : (struct retry){ 0 };
	autofree char *reason = reason_to_disable(attempt, &retry);

	if (db_commit(db_query(db, err,
			       "UPDATE deliveries SET attempts = attempts + 1, due_ns = nullif(?, "
			       "0), status = ?, error = ? WHERE serial = ?",
			       "iiti", retry.delay_ms ? now + retry.delay_ms * NS_PER_MS : 0,
			       attempt->setback.status, failure ? failure->text : NULL,
			       attempt->serial),
		      false, err) < 0 ||
	    db_commit(db_query(db, err,
			       "UPDATE webhooks SET failing_since_ns = ?, paused_until_ns = ?, "
			       "disabled_reason = ? WHERE id = ?",
			       "iitt", failure ? since : 0,
			       retry.pause_ms ? now + retry.pause_ms * NS_PER_MS : 0, reason,
			       attempt->webhook_id),
		      false, err) < 0)
		return -1;
	return db_commit(db_query(db, err,
				  "DELETE FROM deliveries WHERE webhook_id = ?1 AND due_ns IS NULL "
				  "AND serial <= (SELECT serial FROM deliveries WHERE webhook_id = "
				  "?1 AND due_ns IS NULL ORDER BY serial DESC LIMIT 1 OFFSET ?2)",
				  "ti", attempt->webhook_id, (int64_t)LOG_KEPT),
			 false, err);
}

static void on_attempted(struct job *job, const struct error *failure)
{
	struct attempt *attempt = container_of(job, struct attempt, job);
	struct daemon *daemon = attempt->daemon;
	struct error err;

	attempt->failure = failure;

	bool is_recorded = (failure && attempt->watch.cancelled) ||
			   db_atomically(daemon->db, false, record, attempt, &err) == 0;

	if (!is_recorded)
		log_line("webhook %s: %s", attempt->webhook_id, err.text);
	timer_set(daemon->delivery_timer, is_recorded ? 0 : AFTER_FAILURE_MS);
	LIST_REMOVE(attempt, link);
	free(attempt->watch.progress);
	free(attempt->request);
	free(attempt);
}

static bool has_room_for(struct daemon *daemon, sqlite3_stmt *next)
{
	const struct attempt *attempt;
	unsigned count = 0;

	LIST_FOREACH(attempt, &daemon->attempts, link) {
		if (text_equal(attempt->webhook_id, db_text(next, WEBHOOK_ID)))
			return false;
		count++;
	}
	return count < (sqlite3_column_int(next, ATTEMPTS) ? RETRIES_AT_ONCE : ATTEMPTS_AT_ONCE);
}

static void begin_attempt(struct daemon *daemon, sqlite3_stmt *next)
{
	struct attempt *attempt = xcalloc(1, sizeof(*attempt));

	*attempt =
		(struct attempt){ .job = { send_one, .done = on_attempted },
				  .daemon = daemon,
				  .serial = sqlite3_column_int64(next, SERIAL),
				  .failing_since_ns = sqlite3_column_int64(next, FAILING_SINCE_NS),
				  .setback.earlier_attempts = sqlite3_column_int(next, ATTEMPTS),
				  .request = compose(daemon, next),
				  .watch.lock = PTHREAD_MUTEX_INITIALIZER };
	db_copy_text(attempt->webhook_id, next, WEBHOOK_ID);
	LIST_INSERT_HEAD(&daemon->attempts, attempt, link);
	job_start(&daemon->jobs, &attempt->job);
}

static void dispatch(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	struct error err;
	autofinalize sqlite3_stmt *next = db_query(daemon->db, &err, NEXT, "");
	uint64_t now = clock_wall_ns();
	int found = 0;

	while (!daemon->stopping && (found = db_step(next, &err)) > 0) {
		uint64_t due_ns = sqlite3_column_int64(next, DUE_NS);

		if (due_ns > now) {
			timer_set(daemon->delivery_timer,
				  MIN((due_ns - now) / NS_PER_MS + 1, SLEEP_MS_MAX));
			return;
		}
		if (has_room_for(daemon, next))
			begin_attempt(daemon, next);
	}
	if (found < 0) {
		log_line("read the outbox: %s", err.text);
		timer_set(daemon->delivery_timer, AFTER_FAILURE_MS);
	}
}

void deliveries_start(struct daemon *daemon)
{
	daemon->delivery_timer = evtimer_new(daemon->base, dispatch, daemon);
	deliveries_wake(daemon);
}

void deliveries_wake(struct daemon *daemon)
{
	timer_set(daemon->delivery_timer, 0);
}

void deliveries_stop(struct daemon *daemon)
{
	struct attempt *attempt;

	LIST_FOREACH(attempt, &daemon->attempts, link)
		attempt->watch.cancelled = true;
}
