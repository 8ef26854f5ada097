#include "api/core/accounts/passes.h"

#include "api/core/audit.h"
#include "api/core/callers.h"
#include "api/core/find.h"
#include "api/core/listing.h"
#include "api/store/pass_rows.h"

#define PASSES_MAX 1000 /* of one key */

static json_t *pass_to_json(void *core, const void *row)
{
	const struct pass_row *pass = row;
	json_t *json = json_pack("{ss so so}", "id", pass->id, "createdAt",
				 json_from_time(pass->created_ns), "expiresAt",
				 json_from_time(pass->expires_ns));

	if (pass->kind != PASS_DESKTOP)
		json_object_update_new(json,
				       json_pack("{sb ss?}", "opened", pass->kind == PASS_SIGNED_IN,
						 "address", text_or_null(pass->peer)));
	return json;
}

static struct pass_row like(const struct call *call, const char *sandbox_id)
{
	struct pass_row pass = { .created_ns = core_now_ns(call->core) };

	copy_text(pass.key_id, call->caller.key.id);
	copy_text(pass.sandbox_id, sandbox_id);
	return pass;
}

void passes_issue(struct call *call, enum pass_kind kind, const char *sandbox_id,
		  uint64_t default_ms, const char *page)
{
	autojson json_t *client = call->front->describe_client(call);
	const char *origin = given_text(client, "origin");
	struct pass_row pass = like(call, sandbox_id);
	uint8_t hash[SECRET_HASH_SIZE];
	autofree char *secret = secret_draw(KEY_PREFIX, hash);
	struct error err;
	int64_t count = pass_rows_count(call->core->store, pass.key_id, pass.created_ns, &err);

	pass.kind = kind;
	pass.expires_ns =
		MIN(pass.created_ns + number_or(call->input, "expiresInMs", default_ms) * NS_PER_MS,
		    call->caller.key.expires_ns ?: UINT64_MAX);
	if (!origin) {
		call_refuse(call, FAULT_INVALID,
			    "a link is made from the Host header; send a valid one");
	} else if (count >= PASSES_MAX) {
		call_refuse(call, FAULT_FORBIDDEN,
			    "a key has at most %d sign-ins and desktop links; revoke some",
			    PASSES_MAX);
	} else if (count < 0 || pass_rows_insert(call->core->store, &pass, hash, &err) < 0) {
		call_fail(call, &err);
	} else {
		json_t *answer = pass_to_json(call->core, &pass);

		/* A browser sends no fragment, so the secret reaches no server's or proxy's log. */
		json_object_set_new(answer, "url", json_sprintf("%s%s#%s", origin, page, secret));
		if (!*sandbox_id)
			audit_set_subject(call, pass.id, "");
		call->skips_sync = false;
		call_give(call, answer);
	}
}

void passes_list(struct call *call, const char *sandbox_id, const char *name)
{
	struct page page = page_of(call, pass_to_json);
	struct pass_row pass = like(call, sandbox_id);
	struct error err;

	page_give(call, name, &page,
		  pass_rows_list(call->core->store, &pass, pass.created_ns, &page, &err), &err);
}

void passes_revoke(struct call *call, const char *sandbox_id, const char *id)
{
	struct pass_row pass;
	struct error err;
	int found = pass_rows_get(call->core->store, id, &pass, &err);

	if (found > 0)
		found = text_equal(pass.sandbox_id, sandbox_id) &&
			(*sandbox_id || text_equal(pass.key_id, call->caller.key.id));
	if (!call_found(call, found, *sandbox_id ? "desktop link" : "sign-in", id, &err))
		return;
	if (!*sandbox_id)
		audit_set_subject(call, id, "");
	call_give_outcome(call, pass_rows_delete(call->core->store, id, &err), &err);
	core_wake(call->core, CHORE_WITHDRAWALS);
}

bool passes_admit(struct call *call, enum pass_kind kind, struct pass_row *pass)
{
	struct error err;
	int found = caller_from_pass(call->core, kind, text_field(call->input, "secret"), pass,
				     &call->caller, &err);

	if (found)
		return found < 0 ? call_fail(call, &err) : call_admit(call);
	if (kind == PASS_DESKTOP)
		return call_refuse(
			call, FAULT_UNAUTHORIZED,
			"this link has expired or was revoked; 'sbx desktop' prints a new one");
	return call_refuse(
		call, FAULT_UNAUTHORIZED,
		"this link works once, within %d minutes; 'sbx dashboard' prints a new one",
		PASS_LINK_MINUTES);
}
