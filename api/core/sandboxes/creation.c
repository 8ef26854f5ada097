#include "api/core/sandboxes/creation.h"

#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/quota.h"
#include "api/core/sandboxes/description.h"
#include "api/core/sandboxes/new_row.h"
#include "api/core/sandboxes/volume_choice.h"
#include "api/model/objects/scopes.h"
#include "api/store/sandbox_rows.h"

/* Creating and forking sandboxes. */

/* Of an Idempotency-Key that a client has drawn for its own retries, and has told nobody. */
#define AUTOMATIC_KEY "sbx-auto-"

bool creation_start(struct call *call, struct sandbox_row *rows, unsigned count,
		    const struct sandbox_row *parent, struct waiter *waiter)
{
	struct error err;

	struct fork_source source = { parent, text_field(call->route, "upload") };

	if (volume_choice_admit(call->core->store, rows, parent, &err) < 0 ||
	    quota_admit_new(call->core->store, &call->caller.account, &rows->spec, count, &err) <
		    0 ||
	    sandboxes_create(call->core, rows, count, parent ? &source : NULL, waiter, &err) < 0)
		return call_fail(call, &err);
	if (!parent && !given(call->input, "volume"))
		audit_set_subject(call, rows->id, rows->name);
	return true;
}

/* Those whose ids are the call's result. */
static void answer_created(struct call *call)
{
	autojson json_t *all = json_array();
	struct error err;

	for_each_text(id, call->result) {
		json_t *sandbox = sandbox_describe(call->core, id, &err);

		if (!sandbox) {
			call_fail(call, &err);
			return;
		}
		json_array_append_new(
			all, call->wants_events
				     ? json_pack("{ss so}", "type", "created", "sandbox", sandbox)
				     : sandbox);
	}
	json_t *answer = call->wants_events		 ? json_incref(all)
			 : given(call->input, "sandbox") ? json_pack("{sO}", "sandboxes", all)
							 : json_incref(json_array_get(all, 0));

	json_decrefp(&all);
	(call->wants_events ? call_give_events : call_give)(call, answer);
}

/* With no key to ask again by, nobody would learn its id, and so nobody would delete it. */
static void on_unheard(struct call *call)
{
	const char *key = given_text(call->input, IDEMPOTENCY_KEY);
	struct error ignored;

	if (key && !text_after(key, AUTOMATIC_KEY))
		return;
	for_each_text(id, call->result)
		if (sandbox_row_at_hand(call->core, id))
			sandbox_delete(call->core, sandbox_row_at_hand(call->core, id), &ignored);
}

static void begin(struct call *call, const struct sandbox_row *row, unsigned count,
		  const struct sandbox_row *parent)
{

	autofree struct sandbox_row *rows = xcalloc(count, sizeof(*row));

	for (unsigned i = 0; i < count; i++) {
		rows[i] = *row; /* they borrow its spec */
		copy_text(rows[i].request_key, text_field(call->input, IDEMPOTENCY_KEY));
		copy_text(rows[i].request_hash, call->fingerprint);
	}
	call->on_unheard = on_unheard;
	call->result = json_array();
	if (creation_start(call, rows, count, parent, call_await(call, "", answer_created)))
		for (unsigned i = 0; i < count; i++)
			json_array_append_new(call->result, json_string(rows[i].id));
}

static bool may_repeat(struct call *call, const char *id)
{
	autorow struct sandbox_row row = { 0 };
	struct error err;

	if (sandbox_rows_get(call->core->store, id, &row, &err) < 0)
		return call_fail(call, &err);
	if (!text_equal(row.request_hash, call->fingerprint) ||
	    !caller_reaches(&call->caller, row.id, &row.spec))
		return call_refuse(
			call, FAULT_INVALID,
			"this Idempotency-Key was used for another request; use a new one");
	if (row.state == SANDBOX_CREATING)
		return call_refuse(call, FAULT_CONFLICT,
				   "the request with this Idempotency-Key is still in progress; "
				   "send it again shortly");
	return true;
}

/* It answers if it gives false: with the sandboxes that an earlier request with its key has made.
 */
static bool is_new_request(struct call *call)
{
	const char *key = given_text(call->input, IDEMPOTENCY_KEY);
	struct error err;

	if (!key)
		return true;
	/* A client's own retries come one after the other. */
	if (!text_after(key, AUTOMATIC_KEY) &&
	    store_lock_account(call->core->store, call->caller.account.serial, &err) < 0)
		return call_fail(call, &err);
	autojson json_t *ids = sandbox_rows_of_request(
		call->core->store, call->caller.account.serial, call->caller.key.mark, key, &err);

	if (!json_array_size(ids))
		return ids || call_fail(call, &err);
	for_each_text(id, ids)
		if (!may_repeat(call, id))
			return false;
	call->result = json_incref(ids);

	answer_created(call);
	return false;
}

void op_create_sandbox(struct call *call)
{
	autorow struct sandbox_row row = { 0 };

	if (is_new_request(call) && new_row_read(call, call->input, &row))
		begin(call, &row, 1, NULL);
}

void op_fork_sandbox(struct call *call)
{
	autorow struct sandbox_row row = { 0 }, parent = { 0 };
	unsigned count = number_or(call->input, "count", 1);

	if (count > 1 && given(call->input, "name"))
		call_refuse_field(call, "name",
				  "is for a single fork; give several a label instead");
	else if (is_new_request(call) && find_lasting_sandbox(call, &parent) &&
		 new_row_read_copy(call, call->input, &parent.spec, &row))
		begin(call, &row, count, &parent);
}

/* Deleting one that is being made deletes those that were asked for with it. */
static int delete_if_there(struct call *call, const char *id, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(call->core->store, id, &row, err);

	if (found <= 0 || !caller_reaches(&call->caller, row.id, &row.spec))
		return MIN(found, 0);
	audit_set_subject(call, row.id, row.name);
	return sandbox_delete(call->core, &row, err) < 0 && err->code != FAULT_NOT_FOUND ? -1 : 0;
}

void op_delete_sandboxes_of_request(struct call *call)
{
	const char *key = text_field(call->input, "idempotencyKey");
	struct error err;

	if (!text_after(key, AUTOMATIC_KEY) && !caller_has_scopes(&call->caller, SCOPE_LIFECYCLE)) {
		call_refuse(call, FAULT_FORBIDDEN, "this needs a key with the scope \"lifecycle\"");
		return;
	}
	autojson json_t *ids = sandbox_rows_of_request(
		call->core->store, call->caller.account.serial, call->caller.key.mark, key, &err);
	int result = ids ? 0 : -1;

	for_each_text(id, ids)
		result = result ?: delete_if_there(call, id, &err);
	call_give_outcome(call, result, &err);
}
