/* Signing in to the dashboard, which then acts as the key that asked for the link. */
#include "api/core/accounts/passes.h"
#include "api/core/audit.h"
#include "api/core/callers.h"
#include "api/store/pass_rows.h"

#define LIFETIME_MS_DEFAULT (UINT64_C(12) * 3600 * 1000)

void op_create_sign_in(struct call *call)
{
	if (*call->caller.pass_id)
		call_refuse(call, FAULT_FORBIDDEN,
			    "a sign-in cannot make another; that takes the key itself");
	else
		passes_issue(call, PASS_SIGN_IN_LINK, "", LIFETIME_MS_DEFAULT, "/dashboard/");
}

void op_list_sign_ins(struct call *call)
{
	passes_list(call, "", "signIns");
}

void op_revoke_sign_in(struct call *call)
{
	passes_revoke(call, "", text_field(call->input, "id"));
}

void op_sign_in(struct call *call)
{
	uint8_t hash[SECRET_HASH_SIZE];
	autofree char *cookie = secret_draw(KEY_PREFIX, hash),
		      *csrf = secret_draw(KEY_PREFIX, hash);
	autofree char *secret = sign_in_secret(cookie, csrf, call->port);
	struct pass_row pass;
	struct error err;

	if (!passes_admit(call, PASS_SIGN_IN_LINK, &pass))
		return;
	uint64_t left_ns = pass.expires_ns - MIN(pass.expires_ns, core_now_ns(call->core));

	secret_hash(secret, hash);
	pass.kind = PASS_SIGNED_IN;
	copy_text(pass.peer, call->peer);
	audit_set_subject(call, pass.id, "");
	if (pass_rows_update(call->core->store, &pass, hash, &err) < 0)
		call_fail(call, &err);
	else
		call_give(call, json_pack("{ss ss ss ss ss sI}", "id", pass.id, "csrf", csrf,
					  "account", call->caller.account.name, "key",
					  call->caller.key.name, "cookie", cookie, "maxAge",
					  (json_int_t)(left_ns / NS_PER_S) + 1));
}
