#include "api/core/upkeep/delivery.h"

#include <inttypes.h>

#include "api/model/seal.h"
#include "api/model/webhooks/retry.h"
#include "api/model/webhooks/signature.h"
#include "api/node/node.h"
#include "api/store/webhook_rows.h"

/* Retries may take only a part of them, so that receivers which are dead leave room for others. */
#define ATTEMPTS_AT_ONCE 256
#define RETRIES_AT_ONCE 128
#define SLEEP_MS_MAX 60000
#define AFTER_FAILURE_MS 5000

struct attempt {
	LIST_ENTRY(attempt) link;
	struct job job;
	struct core *core;
	json_t *next; /* as outbox_next has it */
	json_t *rules;
	struct setback setback;
};

static LIST_HEAD(, attempt) attempts;

static void sign(struct buffer *signatures, const char *sealed, const char *id, uint64_t now,
		 const char *body)
{
	autobuffer struct buffer secret = { 0 };

	if (unseal_bytes(sealed, &secret))
		signature_append(signatures, buffer_text(&secret), id, now, body);
}

static char *compose(const struct attempt *attempt)
{
	const json_t *next = attempt->next;
	autojson json_t *event =
		json_pick(next, (const char *const[]){ "type", "timestamp", "data", NULL });
	autofree char *body = json_dumps(event, JSON_COMPACT);
	autobuffer struct buffer url = { 0 }, signatures = { 0 };
	const char *id = text_field(next, "id");
	uint64_t now = clock_wall_ns() / NS_PER_S;

	unseal_bytes(text_field(next, "sealedUrl"), &url);
	sign(&signatures, text_field(next, "sealedSecret"), id, now, body);
	for_each_text(sealed, given(next, "sealedOldSecrets"))
		sign(&signatures, sealed, id, now, body);
	autojson json_t *request =
		json_pack("{ss ss sO s[sooo]}", "url", buffer_text(&url), "body", body, "rules",
			  attempt->rules, "headers", "Content-Type: application/json",
			  json_sprintf("webhook-id: %s", id),
			  json_sprintf("webhook-timestamp: %" PRIu64, now),
			  json_sprintf("webhook-signature:%s", buffer_text(&signatures)));

	return json_dumps(request, JSON_COMPACT);
}

static int send_one(struct job *job, struct error *err)
{
	struct attempt *attempt = container_of(job, struct attempt, job);
	struct core *core = attempt->core;
	autofree char *request = compose(attempt);
	struct program_run run = {
		core->host->courier_fd, (char *[]){ "sbx-courier", NULL }, request, { -1, -1, -1 }
	};
	struct program_watch watch = { 0 };
	/* Nobody hears of a change that a power cut could still undo. */
	autojson json_t *result = store_sync(core->store, err) < 0
					  ? NULL
					  : program_run(core->node, &run, &watch, err);

	free(watch.progress);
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
static char *reason_to_disable(const struct retry *retry, uint64_t since_ns,
			       const struct error *failure)
{
	char since[CLOCK_TEXT_SIZE];

	if (retry->is_gone)
		return xstrdup("the receiver answered 410 Gone");
	clock_format(since_ns, since);
	return retry->is_dead ? xasprintf("every attempt has failed since %s; the last: %s", since,
					  failure->text)
			      : NULL;
}

static int record(struct attempt *attempt, const struct error *failure, struct error *err)
{
	uint64_t now = core_now_ns(attempt->core),
		 since = MIN((uint64_t)number_field(attempt->next, "failingSince") ?: now, now);

	attempt->setback.failing_for_s = (now - since) / NS_PER_S;
	struct retry retry = failure ? retry_after(&attempt->setback) : (struct retry){ 0 };
	autofree char *reason = failure ? reason_to_disable(&retry, since, failure) : NULL;
	struct delivery_outcome outcome = {
		.serial = number_field(attempt->next, "number"),
		.status = attempt->setback.status,
		.webhook_id = text_field(attempt->next, "webhook"),
		.error = failure ? failure->text : NULL,
		.disabled_reason = reason,
		.due_ns = retry.delay_ms ? now + retry.delay_ms * NS_PER_MS : 0,
		.paused_until_ns = retry.pause_ms ? now + retry.pause_ms * NS_PER_MS : 0,
		.failing_since_ns = failure ? since : 0,
	};

	return outbox_record(attempt->core->store, &outcome, err);
}

static void on_attempted(struct job *job, const struct error *failure)
{
	autofree struct attempt *attempt = container_of(job, struct attempt, job);
	struct error err;
	bool is_recorded =
		(failure && attempt->core->stopping) || record(attempt, failure, &err) == 0;

	if (!is_recorded)
		log_line("webhook %s: %s", text_field(attempt->next, "webhook"), err.text);
	core_wake_within(attempt->core, CHORE_DELIVERIES, is_recorded ? 0 : AFTER_FAILURE_MS);
	LIST_REMOVE(attempt, link);
	json_decref(attempt->next);
	json_decref(attempt->rules);
}

static bool has_room_for(const json_t *next)
{
	const struct attempt *attempt;
	unsigned count = 0;

	LIST_FOREACH(attempt, &attempts, link) {
		if (text_equal(text_field(attempt->next, "webhook"), text_field(next, "webhook")))
			return false;
		count++;
	}
	return count < (number_field(next, "attempts") ? RETRIES_AT_ONCE : ATTEMPTS_AT_ONCE);
}

static void begin_attempt(struct core *core, json_t *next)
{
	struct attempt *attempt = xcalloc(1, sizeof(*attempt));

	*attempt = (struct attempt){ .job = { send_one, .done = on_attempted },
				     core,
				     json_incref(next),
				     core_destination_rules(core),
				     { .earlier_attempts = number_field(next, "attempts"),
				       .earlier_failures = number_field(next, "failures") } };
	LIST_INSERT_HEAD(&attempts, attempt, link);
	job_start(&attempt->job);
}

void deliveries_begin(struct core *core)
{
	struct error err;
	autojson json_t *all = outbox_next(core->store, &err);
	uint64_t now = core_now_ns(core);
	json_t *next;
	size_t i;

	/* Another node may have been lost with events unsent. */
	if (core->cluster)
		core_wake_within(core, CHORE_DELIVERIES, 2 * AFTER_FAILURE_MS);
	if (!all && err.code != FAULT_PASSING) {
		log_line("read the outbox: %s", err.text);
		core_wake_within(core, CHORE_DELIVERIES, AFTER_FAILURE_MS);
	}
	json_array_foreach(all, i, next) {
		uint64_t due_ns = number_field(next, "due");

		if (due_ns > now)
			core_wake_within(core, CHORE_DELIVERIES,
					 MIN((due_ns - now) / NS_PER_MS + 1, SLEEP_MS_MAX));
		else if (!has_room_for(next))
			continue;
		else if (outbox_claim(core->store, next, &err) > 0)
			begin_attempt(core, next);
		else
			core_wake_within(core, CHORE_DELIVERIES, AFTER_FAILURE_MS);
	}
}
