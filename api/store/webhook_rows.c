#include "api/store/webhook_rows.h"

#include "api/model/seal.h"
#include "api/store/db.h"
#include "lib/base/clock.h"

#define LOG_KEPT "1000"
/* Far longer than an attempt can take. */
#define SENDING_NS "60000000000"
#define RELEASE "UPDATE webhooks SET sending_until_ns = 0 WHERE id = ? AND sender = own_node()"
#define SELECT                                                                 \
	"SELECT serial, id, url AS `sealed:url`, events AS `json:events`, "    \
	"created_ns AS `time:createdAt`, disabled_reason AS `disabledReason` " \
	"FROM webhooks WHERE account = ? AND "

int webhook_rows_insert(struct store *store, const char *id, int64_t account, const char *url,
			const char *events, const char *secret, struct error *err)
{
	static const char sql[] =
		"INSERT INTO webhooks (id, account, url, events, secret, created_ns) "
		"VALUES (?, ?, ?, ?, ?, now_ns())";
	autofree char *sealed_url = seal_text(url), *sealed_secret = seal_text(secret);

	store->has_webhooks = true;
	return db_change(store, DURABLE, err, sql, "tittt", id, account, sealed_url, events,
			 sealed_secret);
}

int webhook_rows_delete(struct store *store, const char *id, struct error *err)
{
	return db_change(store, DURABLE | FREEING, err, "DELETE FROM webhooks WHERE id = ?", "t",
			 id);
}

int webhook_rows_rotate(struct store *store, const char *id, const char *secret,
			uint64_t overlap_ms, struct error *err)
{
	static const char *const steps[] = {
		"INSERT INTO old_webhook_secrets (webhook_id, secret, ends_ns) "
		"SELECT id, secret, now_ns() + ?2 FROM webhooks WHERE id = ?1 AND ?2 != 0",
		"DELETE FROM old_webhook_secrets WHERE ends_ns <= now_ns()",
		NULL,
	};
	autofree char *sealed = seal_text(secret);

	return db_change_in_steps(store, DURABLE, steps, id, overlap_ms * NS_PER_MS, err)
		       ?: db_change(store, DURABLE, err,
				    "UPDATE webhooks SET secret = ? WHERE id = ?", "tt", sealed,
				    id);
}

int webhook_rows_enable(struct store *store, const char *id, struct error *err)
{
	static const char sql[] =
		"UPDATE webhooks SET disabled_reason = NULL, failing_since_ns = 0, "
		"failures = 0, paused_until_ns = 0 WHERE id = ?";

	return db_change(store, DURABLE, err, sql, "t", id);
}

json_t *webhook_rows_find(struct store *store, int64_t account, const char *id, struct error *err)
{
	return db_record(db_query(store, err, SELECT "id = ?", "it", account, id), err);
}

int webhook_rows_list(struct store *store, int64_t account, struct page *page, struct error *err)
{
	return db_list(db_query(store, err, SELECT "serial > ? ORDER BY serial", "ii", account,
				page->cursor),
		       NULL, page, err);
}

int64_t webhook_rows_count(struct store *store, int64_t account, struct error *err)
{
	return db_count(store, err, "SELECT count(*) FROM webhooks WHERE account = ?", "i",
			account);
}

int64_t webhook_rows_count_old_secrets(struct store *store, const char *id, struct error *err)
{
	static const char sql[] = "SELECT count(*) FROM old_webhook_secrets "
				  "WHERE webhook_id = ? AND ends_ns > now_ns()";

	return db_count(store, err, sql, "t", id);
}

bool webhook_rows_may_exist(const struct store *store)
{
	return store->has_webhooks;
}

int outbox_add(struct store *store, int64_t account, const char *type, const json_t *data,
	       struct error *err)
{
	static const char sql[] =
		"INSERT INTO deliveries (id, webhook_id, type, data, created_ns, due_ns) "
		"SELECT 'msg_' || lower(hex(randomblob(16))), id, ?2, ?3, now_ns(), now_ns() "
		"FROM webhooks WHERE account = ?1 AND disabled_reason IS NULL "
		"AND instr(events, '\"' || ?2 || '\"') > 0";
	autofree char *text = json_dumps(data, JSON_COMPACT);

	return db_change(store, QUICK, err, sql, "itt", account, type, text) ?: store->changed;
}

int outbox_list(struct store *store, const char *webhook_id, struct page *page, struct error *err)
{
	static const char sql[] =
		"SELECT d.serial AS serial, d.id AS id, type, data AS `json:data`, "
		"d.created_ns AS `time:createdAt`, CASE WHEN due_ns IS NOT NULL THEN 'pending' "
		"WHEN error IS NULL THEN 'delivered' ELSE 'failed' END AS state, attempts, "
		"iif(disabled_reason IS NULL, max(due_ns, paused_until_ns), NULL) "
		"AS `time:nextAttemptAt`, nullif(status, 0) AS status, error "
		"FROM deliveries d JOIN webhooks w ON w.id = webhook_id "
		"WHERE webhook_id = ? AND d.serial > ? ORDER BY d.serial";

	return db_list(db_query(store, err, sql, "ti", webhook_id, page->cursor), NULL, page, err);
}

json_t *outbox_next(struct store *store, struct error *err)
{
	static const char sql[] =
		"SELECT d.serial AS number, w.id AS webhook, max(due_ns, paused_until_ns) AS due, "
		"attempts, d.id AS id, type, data AS `json:data`, d.created_ns AS "
		"`time:timestamp`, "
		"url AS `sealedUrl`, failing_since_ns AS `failingSince`, failures, "
		"w.secret AS `sealedSecret`, (SELECT json_group_array(secret)"
		" FROM old_webhook_secrets WHERE webhook_id = w.id AND ends_ns > now_ns()) "
		"AS `json:sealedOldSecrets` FROM webhooks w CROSS JOIN deliveries d "
		"WHERE d.serial = (SELECT serial FROM deliveries"
		" WHERE webhook_id = w.id AND due_ns IS NOT NULL ORDER BY due_ns, serial LIMIT 1) "
		"AND disabled_reason IS NULL ORDER BY due";

	return db_records(db_query(store, err, sql, ""), err);
}

int outbox_claim(struct store *store, const json_t *next, struct error *err)
{
	static const char claim[] =
		"UPDATE webhooks SET sender = own_node(), sending_until_ns = now_ns() + " SENDING_NS
		" WHERE id = ? AND (sender = own_node() OR sending_until_ns < now_ns())";
	static const char is_still_due[] =
		"SELECT 1 FROM deliveries WHERE serial = ? AND attempts = ? AND due_ns IS NOT NULL";
	const char *webhook = text_field(next, "webhook");

	if (!store_is_shared(store))
		return 1;
	if (db_change(store, DURABLE, err, claim, "t", webhook) < 0)
		return -1;
	if (!store->changed)
		return 0;
	return db_count(store, err, is_still_due, "ii", number_field(next, "number"),
			number_field(next, "attempts"))
		       ?: db_change(store, QUICK, err, RELEASE, "t", webhook);
}

static int record(struct store *store, const struct delivery_outcome *outcome, struct error *err)
{
	static const char delivery[] =
		"UPDATE deliveries SET attempts = attempts + 1, due_ns = nullif(?, 0), "
		"status = ?, error = ? WHERE serial = ?";
	static const char webhook[] = "UPDATE webhooks SET failing_since_ns = ?1, failures = "
				      "iif(?1 != 0, failures + 1, 0), "
				      "paused_until_ns = ?2, disabled_reason = ?3 WHERE id = ?4";
	static const char prune[] =
		"DELETE FROM deliveries WHERE webhook_id = ?1 AND due_ns IS NULL AND serial <= "
		"(SELECT serial FROM deliveries WHERE webhook_id = ?1 AND due_ns IS NULL "
		"ORDER BY serial DESC LIMIT 1 OFFSET " LOG_KEPT ")";

	if (db_change(store, QUICK, err, delivery, "iiti", outcome->due_ns, outcome->status,
		      outcome->error, outcome->serial) < 0 ||
	    db_change(store, QUICK, err, webhook, "iitt", outcome->failing_since_ns,
		      outcome->paused_until_ns, outcome->disabled_reason, outcome->webhook_id) < 0)
		return -1;
	if (store_is_shared(store) &&
	    db_change(store, DURABLE, err, RELEASE, "t", outcome->webhook_id) < 0)
		return -1;
	return db_change(store, QUICK, err, prune, "t", outcome->webhook_id);
}

int outbox_record(struct store *store, const struct delivery_outcome *outcome, struct error *err)
{
	return store_atomically(store, err, record(store, outcome, err));
}
