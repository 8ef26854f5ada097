#include "api/account/audit.h"
#include "api/auth/owner_key.h"
#include "api/routes/page.h"
#include "api/routes/sandbox_json.h"
#include "lib/cleanup.h"
#include "lib/clock.h"
#include "lib/text.h"

#define KEYS_MAX 1000
#define LIFETIME_MS_DEFAULT (UINT64_C(90) * 24 * 3600 * 1000)

static json_t *id_list_to_json(const char *list)
{
	json_t *ids = *list ? json_array() : json_null();

	for (; strlen(list) > MACHINE_ID_DIGITS; list += MACHINE_ID_SIZE)
		json_array_append_new(ids, json_stringn(list + 1, MACHINE_ID_DIGITS));
	return ids;
}

static json_t *key_to_json(const struct key_row *key)
{
	return json_pack("{ss ss so so so ss? so so}", "id", key->id, "name", key->name, "scopes",
			 scopes_to_json(key->scopes), "sandboxes", id_list_to_json(key->sandboxes),
			 "environments", id_list_to_json(key->environments), "createdBy",
			 text_or_null(key->created_by), "createdAt",
			 json_from_time(key->created_ns), "expiresAt",
			 json_from_time(key->expires_ns));
}

/* These give its id, or answer. */
typedef bool id_finder(struct request *request, const char *name, char id[MACHINE_ID_SIZE]);

static bool find_sandbox(struct request *request, const char *name, char id[MACHINE_ID_SIZE])
{
	snprintf(request->params[0], sizeof(request->params[0]), "%s", name);
	return request_find_sandbox_id(request, id);
}

static bool find_environment(struct request *request, const char *name, char id[MACHINE_ID_SIZE])
{
	autoenvironment struct environment_row row = { 0 };
	bool found = request_find_environment(request, name, &row);

	memcpy(id, row.id, MACHINE_ID_SIZE);
	return found;
}

static json_t *read_names(struct fields *f, const char *field)
{
	json_t *names = fields_array(f, field, KEY_LIMITS_MAX), *name;
	size_t i;

	json_array_foreach(names, i, name)
		if (!json_is_string(name))
			fields_fail(f, field, "must be ids or names");
	return names;
}

/* With no names, the list stays as it is. */
static bool fill_list(struct request *request, json_t *names, id_finder *find,
		      char list[ID_LIST_SIZE])
{
	json_t *name;
	size_t i;

	if (names)
		snprintf(list, ID_LIST_SIZE, " ");
	json_array_foreach(names, i, name) {
		list[i * MACHINE_ID_SIZE] = ' ';
		if (!find(request, json_string_value(name), list + i * MACHINE_ID_SIZE + 1))
			return false;
	}
	return true;
}

static uint64_t read_expiry(struct request *request, struct fields *f)
{
	uint64_t now = daemon_now_ns(request->daemon),
		 latest = request->caller.key.expires_ns ?: UINT64_MAX;
	uint64_t ms = fields_number(f, "expiresInMs", 0, DURATION_MS_MAX, LIFETIME_MS_DEFAULT);

	if (!fields_any(f, "expiresInMs"))
		return MIN(now + ms * NS_PER_MS, latest);
	return ms ? now + ms * NS_PER_MS : 0;
}

static int store(struct request *request, struct key_row *key, const uint8_t hash[SECRET_HASH_SIZE],
		 struct error *err)
{
	sqlite3 *db = request->daemon->db;
	const char *excess = key_excess(key, &request->caller.key);
	int64_t count = db_number(
		db_query(db, err, "SELECT count(*) FROM keys WHERE account = ?", "i", key->account),
		err);

	if (excess || count >= KEYS_MAX) {
		if (excess)
			error_set(err, 0, "a key cannot make one with %s than its own", excess);
		else
			error_set(err, 0, "an account has at most %d keys; revoke some", KEYS_MAX);
		err->code = CALLER_REFUSED;
		return -1;
	}
	if (count >= 0 && key_rows_insert(db, key, hash, err) == 0)
		return 0;
	return name_is_taken("a key", key->name, err);
}

void route_create_key(struct request *request)
{
	const struct key_row *maker = &request->caller.key;
	struct key_row key = *maker;
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	json_t *sandboxes = read_names(&f, "sandboxes"),
	       *environments = read_names(&f, "environments");
	uint8_t hash[SECRET_HASH_SIZE];

	fields_require(&f, "name");
	snprintf(key.name, sizeof(key.name), "%s", fields_name(&f) ?: "");
	if (text_equal(key.name, OWNER_KEY_NAME))
		fields_fail(&f, "name", "is that of the key in the state folder; choose another");
	key.scopes = scopes_read(&f, SCOPES_BY_DEFAULT & maker->scopes);
	key.expires_ns = read_expiry(request, &f);
	memcpy(key.created_by, maker->id, MACHINE_ID_SIZE);
	if (!request_fields_ok(request, &f) ||
	    !fill_list(request, sandboxes, find_sandbox, key.sandboxes) ||
	    !fill_list(request, environments, find_environment, key.environments))
		return;

	autofree char *secret = secret_draw(KEY_PREFIX, hash);

	if (store(request, &key, hash, &err) < 0) {
		answer_failure(request->exchange, &err);
		return;
	}

	json_t *answer = key_to_json(&key);

	json_object_set_new(answer, "secret", json_string(secret));
	audit_set_subject(request->exchange, key.id);
	answer_json(request->exchange, 201, answer);
}

static json_t *list_item(struct daemon *daemon, sqlite3_stmt *statement)
{
	struct key_row key;

	key_rows_read(statement, &key);
	return key_to_json(&key);
}

void route_list_keys(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (request_fields_ok(request, &f))
		page_answer(
			request, page, "keys",
			key_rows_after(request->daemon->db, request->account, page.cursor, &err),
			list_item, &err);
}

void route_revoke_key(struct request *request)
{
	sqlite3 *db = request->daemon->db;
	struct key_row key;
	struct error err;
	int found = key_rows_find(db, request->account, request->params[0], &key, &err);

	if (!request_found(request, found, "key", request->params[0], &err))
		return;
	audit_set_subject(request->exchange, key.id);
	/* Any key outlives one that is about to expire, and should be revocable by it even so. */
	key.expires_ns = request->caller.key.expires_ns;

	const char *excess = key_excess(&key, &request->caller.key);

	if (excess)
		answer_error(request->exchange, 403, "a key cannot revoke one with %s than its own",
			     excess);
	else if (text_equal(key.name, OWNER_KEY_NAME))
		answer_error(request->exchange, 409,
			     "to replace the owner's key, remove owner.key from the state folder "
			     "and restart the daemon");
	else
		answer_outcome(request->exchange, key_rows_delete(db, key.id, &err), &err);
}
