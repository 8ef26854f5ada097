/* Signing in to the dashboard, which then acts as the key that asked for the link. */
#include "api/account/audit.h"
#include "api/routes/passes.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define LIFETIME_MS_DEFAULT (UINT64_C(12) * 3600 * 1000)

static struct pass_row of_callers_key(const struct request *request)
{
	struct pass_row like = { 0 };

	memcpy(like.key_id, request->caller.key.id, MACHINE_ID_SIZE);
	return like;
}

void route_create_sign_in(struct request *request)
{
	struct pass_row pass;

	if (*request->caller.pass_id)
		answer_error(request->exchange, 403,
			     "a sign-in cannot make another; that takes the key itself");
	else if (passes_read(request, PASS_SIGN_IN_LINK, LIFETIME_MS_DEFAULT, &pass))
		passes_issue(request->daemon, request->exchange, &pass, "/dashboard/");
}

void route_list_sign_ins(struct request *request)
{
	struct pass_row like = of_callers_key(request);

	passes_list(request, &like, "signIns");
}

void route_revoke_sign_in(struct request *request)
{
	struct pass_row like = of_callers_key(request);
	autobuffer struct buffer headers = { 0 };

	if (text_equal(request->params[0], request->caller.pass_id))
		pass_sign_out(request->daemon, request->exchange, &headers);
	if (passes_revoke(request, &like, request->params[0]))
		exchange_answer(request->exchange, 204, buffer_text(&headers), NULL, 0);
}

void route_sign_in(struct request *request)
{
	autobuffer struct buffer headers = { 0 };
	struct pass_row pass;
	struct error err;

	if (!passes_admit_body(request, PASS_SIGN_IN_LINK, &pass))
		return;

	autofree char *csrf =
		pass_sign_in(request->daemon, request->exchange, &pass, &headers, &err);

	audit_set_subject(request->exchange, pass.id);
	if (csrf)
		answer_json_with(request->exchange, 200, buffer_text(&headers),
				 json_pack("{ss ss ss ss}", "id", pass.id, "csrf", csrf, "account",
					   request->caller.account.name, "key",
					   request->caller.key.name));
	else
		answer_failure(request->exchange, &err);
}
