#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/listing.h"
#include "api/model/webhooks/signature.h"
#include "api/store/access_rows.h"
#include "api/store/webhook_rows.h"
#include "lib/net/destination.h"

#define WEBHOOKS_MAX 16
#define OLD_SECRETS_MAX 10
#define OVERLAP_MS_DEFAULT (UINT64_C(24) * 3600 * 1000)

/* It answers if it gives NULL. */
static json_t *find(struct call *call, const char *id)
{
	struct error err;
	json_t *webhook =
		webhook_rows_find(call->core->store, call->caller.account.serial, id, &err);

	if (!call_found(call, webhook ? !json_is_null(webhook) : -1, "webhook", id, &err))
		return NULL;
	audit_set_subject(call, id, "");
	return webhook;
}

static void answer_with_secret(struct call *call, const char *id, const char *secret)
{
	json_t *webhook = find(call, id);

	if (json_object_set_new(webhook, "secret", json_string(secret)) == 0)
		call_give(call, webhook);
}

/* So that a mistake shows now. What counts is the check of each delivery. */
static int check_url(struct core *core, const char *url, struct error *err)
{
	const char *rest = strstr(url, "://") + strlen("://");
	const char *sign = memrchr(rest, '@', strcspn(rest, "/?#")),
		   *start = sign ? sign + 1 : rest;
	autofree char *host = *start == '[' ? xstrndup(start + 1, strcspn(start + 1, "]"))
					    : xstrndup(start, strcspn(start, ":/?#"));
	autojson json_t *rules = core_destination_rules(core);

	if (!text_is_name(host, DNS_NAME_MAX, "-._:"))
		return fault_in(err, "url", "must be like https://example.com/hook, in ASCII");
	return destination_may_be_allowed(rules, host)
		       ? 0
		       : fault_in(err, "url", "is refused: " DESTINATION_REFUSED);
}

/* In the order of the schema's, and with none all of those. */
static char *read_events(struct call *call)
{
	const json_t *field =
		given(given(operation_schema(call->operation), "properties"), "events");
	json_t *wanted = given(call->input, "events");
	autojson json_t *events = json_array();

	for_each_text(type, given(given(field, "items"), "enum")) {
		bool is_wanted = !wanted;

		for_each_text(each, wanted)
			is_wanted |= text_equal(each, type);
		if (is_wanted)
			json_array_append_new(events, json_string(type));
	}
	return json_dumps(events, JSON_COMPACT);
}

static int insert(struct call *call, const char *id, const char *secret, struct error *err)
{
	int64_t account = call->caller.account.serial;
	struct store *store = call->core->store;
	autofree char *events = read_events(call);

	if (webhook_rows_count(store, account, err) >= WEBHOOKS_MAX)
		return fault_set(err, FAULT_FORBIDDEN,
				 "an account has at most %d webhooks; delete one", WEBHOOKS_MAX);
	if (access_rows_note(store, &call->caller, ACCESS_WEBHOOK, id, "", err) < 0)
		return -1;
	return webhook_rows_insert(store, id, account, text_field(call->input, "url"), events,
				   secret, err);
}

void op_create_webhook(struct call *call)
{
	autofree char *secret = signature_draw_secret();
	char id[MACHINE_ID_SIZE];
	struct error err;

	random_hex(id, MACHINE_ID_DIGITS);
	if (check_url(call->core, text_field(call->input, "url"), &err) < 0 ||
	    store_atomically(call->core->store, &err, insert(call, id, secret, &err)) < 0)
		call_fail(call, &err);
	else
		answer_with_secret(call, id, secret);
}

void op_list_webhooks(struct call *call)
{
	struct page page = page_of(call, NULL);
	struct error err;

	page_give(call, "webhooks", &page,
		  webhook_rows_list(call->core->store, call->caller.account.serial, &page, &err),
		  &err);
}

void op_delete_webhook(struct call *call)
{
	autojson json_t *webhook = find(call, text_field(call->input, "webhook"));
	struct error err;

	if (!webhook)
		return;
	call_give_outcome(call,
			  webhook_rows_delete(call->core->store, text_field(webhook, "id"), &err),
			  &err);
	core_wake_within(call->core, CHORE_PURGE, PURGE_SOON_MS);
}

void op_rotate_webhook_secret(struct call *call)
{
	uint64_t overlap_ms = number_or(call->input, "overlapMs", OVERLAP_MS_DEFAULT);
	const char *id = text_field(call->input, "webhook");
	autofree char *secret = signature_draw_secret();
	autojson json_t *webhook = find(call, id);
	struct store *store = call->core->store;
	struct error err;

	if (!webhook)
		return;
	if (overlap_ms && webhook_rows_count_old_secrets(store, id, &err) >= OLD_SECRETS_MAX)
		call_refuse(call, FAULT_CONFLICT,
			    "%d old secrets still sign, which is the limit; rotate with an overlap "
			    "of 0, or wait for one to end",
			    OLD_SECRETS_MAX);
	else if (store_atomically(store, &err,
				  webhook_rows_rotate(store, id, secret, overlap_ms, &err)) < 0)
		call_fail(call, &err);
	else
		answer_with_secret(call, id, secret);
}

void op_enable_webhook(struct call *call)
{
	autojson json_t *webhook = find(call, text_field(call->input, "webhook"));
	struct error err;

	if (!webhook)
		return;
	json_object_set_new(webhook, "disabledReason", json_null());
	call_give_or_fail(call,
			  webhook_rows_enable(call->core->store, text_field(webhook, "id"), &err) <
					  0
				  ? NULL
				  : json_incref(webhook),
			  &err);
	core_wake(call->core, CHORE_DELIVERIES);
}

void op_list_deliveries(struct call *call)
{
	autojson json_t *webhook = find(call, text_field(call->input, "webhook"));
	struct error err;

	if (!webhook)
		return;
	struct page page = page_of(call, NULL);

	page_give(call, "deliveries", &page,
		  outbox_list(call->core->store, text_field(webhook, "id"), &page, &err), &err);
}
