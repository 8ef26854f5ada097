#include "api/routes/passes.h"

#include "api/account/audit.h"
#include "api/auth/access.h"
#include "api/http/origin.h"
#include "api/routes/page.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define LIFETIME_MS_MAX (UINT64_C(30) * 24 * 3600 * 1000)
#define PASSES_MAX 1000 /* of one key */

static json_t *pass_to_json(const struct pass_row *pass)
{
	json_t *json = json_pack("{ss so so}", "id", pass->id, "createdAt",
				 json_from_time(pass->created_ns), "expiresAt",
				 json_from_time(pass->expires_ns));

	if (pass->kind != PASS_DESKTOP)
		json_object_update_new(json,
				       json_pack("{sb ss?}", "opened", pass->kind == PASS_SIGNED_IN,
						 "address", text_or_null(pass->peer)));
	return json;
}

bool passes_read(struct request *request, enum pass_kind kind, uint64_t default_ms,
		 struct pass_row *pass)
{
	const struct key_row *key = &request->caller.key;
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	uint64_t lifetime_ms = fields_number(&f, "expiresInMs", 1, LIFETIME_MS_MAX, default_ms);
	uint64_t now = daemon_now_ns(request->daemon);

	*pass = (struct pass_row){ .kind = kind, .created_ns = now };
	pass->expires_ns = MIN(now + lifetime_ms * NS_PER_MS, key->expires_ns ?: UINT64_MAX);
	memcpy(pass->key_id, key->id, MACHINE_ID_SIZE);
	return request_fields_ok(request, &f);
}

static int store(sqlite3 *db, struct pass_row *pass, const uint8_t hash[SECRET_HASH_SIZE],
		 struct error *err)
{
	int64_t count = db_number(
		db_query(db, err, "SELECT count(*) FROM passes WHERE key_id = ? AND expires_ns > ?",
			 "ti", pass->key_id, pass->created_ns),
		err);

	if (count < PASSES_MAX)
		return count < 0 ? -1 : pass_rows_insert(db, pass, hash, err);
	error_set(err, 0, "a key has at most %d sign-ins and desktop links; revoke some",
		  PASSES_MAX);
	err->code = CALLER_REFUSED;
	return -1;
}

void passes_issue(struct daemon *daemon, struct exchange *exchange, struct pass_row *pass,
		  const char *page)
{
	autofree char *origin = origin_of_server(exchange);
	uint8_t hash[SECRET_HASH_SIZE];
	autofree char *secret = secret_draw(KEY_PREFIX, hash);
	struct error err;

	if (!origin) {
		answer_error(exchange, 400,
			     "a link is made from the Host header; send a valid one");
	} else if (store(daemon->db, pass, hash, &err) < 0) {
		answer_failure(exchange, &err);
	} else {
		json_t *answer = pass_to_json(pass);

		/* A browser sends no fragment, so the secret reaches no server's or proxy's log. */
		json_object_set_new(answer, "url", json_sprintf("%s%s#%s", origin, page, secret));
		audit_set_subject(exchange, text_or_null(pass->sandbox_id) ?: pass->id);
		answer_json(exchange, 201, answer);
	}
}

static json_t *list_item(struct daemon *daemon, sqlite3_stmt *statement)
{
	struct pass_row pass;

	pass_rows_read(statement, &pass);
	return pass_to_json(&pass);
}

void passes_list(struct request *request, const struct pass_row *like, const char *name)
{
	struct daemon *daemon = request->daemon;
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (request_fields_ok(request, &f))
		page_answer(
			request, page, name,
			pass_rows_after(daemon->db, like, daemon_now_ns(daemon), page.cursor, &err),
			list_item, &err);
}

bool passes_revoke(struct request *request, const struct pass_row *like, const char *id)
{
	bool is_sign_in = !*like->sandbox_id;
	struct pass_row pass;
	struct error err;
	int found = pass_rows_get(request->daemon->db, id, &pass, &err);

	if (found > 0)
		found = text_equal(pass.sandbox_id, like->sandbox_id) &&
			(!is_sign_in || text_equal(pass.key_id, like->key_id));
	if (found > 0 && (access_end_pass(request->daemon->db, id, &err) < 0 ||
			  pass_rows_delete(request->daemon->db, id, &err) < 0))
		found = -1;
	if (found > 0 && is_sign_in) {
		audit_set_subject(request->exchange, id);
		access_settle(request->daemon);
	}
	return request_found(request, found, is_sign_in ? "sign-in" : "desktop link", id, &err);
}

bool passes_admit(struct request *request, enum pass_kind kind, const char *secret,
		  struct pass_row *pass)
{
	struct error err;
	int found = pass_from_secret(request->daemon, kind, secret, pass, &request->caller, &err);

	if (found < 0)
		answer_failure(request->exchange, &err);
	else if (!found && kind == PASS_DESKTOP)
		answer_error(
			request->exchange, 401,
			"this link has expired or was revoked; 'sbx desktop' prints a new one");
	else if (!found)
		answer_error(
			request->exchange, 401,
			"this link works once, within %d minutes; 'sbx dashboard' prints a new "
			"one",
			PASS_LINK_MINUTES);
	else
		memcpy(request->params[0], pass->sandbox_id, MACHINE_ID_SIZE);
	return found > 0 && router_admit(request);
}

bool passes_admit_body(struct request *request, enum pass_kind kind, struct pass_row *pass)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *secret = fields_string(&f, "secret", 256);

	fields_require(&f, "secret");
	return request_fields_ok(request, &f) && passes_admit(request, kind, secret, pass);
}
