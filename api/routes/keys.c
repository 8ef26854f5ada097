#include "api/account/audit.h"
#include "api/auth/access.h"
#include "api/auth/owner_key.h"
#include "api/routes/page.h"
#include "api/routes/sandbox_json.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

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

/* One that is not asked for comes no later than the caller's own. 0 ms is never. */
static uint64_t read_expiry(struct request *request, struct fields *f, uint64_t default_ms)
{
	uint64_t ms = fields_number(f, "expiresInMs", 0, DURATION_MS_MAX, default_ms);
	uint64_t end_ns = ms ? daemon_now_ns(request->daemon) + ms * NS_PER_MS : 0;
	uint64_t own_ns = request->caller.key.expires_ns;

	return own_ns && !fields_any(f, "expiresInMs") ? MIN(end_ns ?: own_ns, own_ns) : end_ns;
}

static int admit(struct request *request, const struct key_row *key, struct error *err)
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
	return count < 0 ? -1 : 0;
}

static void answer_with_secret(struct request *request, unsigned status, const struct key_row *key,
			       const char *secret)
{
	json_t *answer = key_to_json(key);

	json_object_set_new(answer, "secret", json_string(secret));
	audit_set_named_subject(request->exchange, key->id, key->name);
	answer_json(request->exchange, status, answer);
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
	key.expires_ns = read_expiry(request, &f, LIFETIME_MS_DEFAULT);
	memcpy(key.created_by, maker->id, MACHINE_ID_SIZE);
	if (!request_fields_ok(request, &f) ||
	    !fill_list(request, sandboxes, find_sandbox, key.sandboxes) ||
	    !fill_list(request, environments, find_environment, key.environments))
		return;

	autofree char *secret = secret_draw(KEY_PREFIX, hash);

	if (admit(request, &key, &err) == 0 &&
	    key_rows_insert(request->daemon->db, &key, hash, &err) == 0) {
		answer_with_secret(request, 201, &key, secret);
		return;
	}
	name_is_taken("a key", key.name, &err);
	answer_failure(request->exchange, &err);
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

/* The one in the URL, if it is no wider than the caller's. It answers if it gives false. */
static bool find_lesser_key(struct request *request, struct key_row *key)
{
	struct error err;
	int found =
		key_rows_find(request->daemon->db, request->account, request->params[0], key, &err);

	if (!request_found(request, found, "key", request->params[0], &err))
		return false;
	audit_set_named_subject(request->exchange, key->id, key->name);

	/* Any key outlives one that is about to expire, and should be revocable by it even so. */
	struct key_row compared = *key;

	compared.expires_ns = request->caller.key.expires_ns;

	const char *excess = key_excess(&compared, &request->caller.key);

	if (excess)
		answer_error(request->exchange, 403, "a key cannot manage one with %s than its own",
			     excess);
	return !excess;
}

/* Takes access over. With none, err says why. */
static void answer_access(struct request *request, json_t *access, const struct error *err)
{
	if (access)
		answer_json(request->exchange, 200, json_pack("{so}", "access", access));
	else
		answer_failure(request->exchange, err);
}

void route_list_key_access(struct request *request)
{
	struct key_row key;
	struct error err;

	if (find_lesser_key(request, &key))
		answer_access(request, access_list(request->daemon, key.id, &err), &err);
}

struct key_change {
	struct request *request;
	struct key_row key;
	uint8_t hash[SECRET_HASH_SIZE];
	uint64_t old_ends_ns;
};

static int store_revocation(void *context, struct error *err)
{
	const struct key_change *change = context;

	return access_revoke_key(change->request->daemon->db, change->key.id, err);
}

void route_revoke_key(struct request *request)
{
	struct key_change change = { .request = request };
	struct daemon *daemon = request->daemon;
	struct error err;

	if (!find_lesser_key(request, &change.key))
		return;
	if (text_equal(change.key.name, OWNER_KEY_NAME)) {
		answer_error(
			request->exchange, 409,
			"to revoke the owner's key, remove owner.key from the state folder and "
			"restart the daemon");
		return;
	}

	autojson json_t *ended = access_list(daemon, change.key.id, &err);

	if (!ended || db_atomically_deleting(daemon->db, store_revocation, &change, &err) < 0) {
		answer_failure(request->exchange, &err);
		return;
	}
	access_settle(daemon);
	*request->exchange->tag.key_id = *request->exchange->tag.pass_id =
		'\0'; /* or its own answer would be cut */
	answer_access(request, json_incref(ended), &err);
}

/* Whoever is told the new secret can use it, so the key now ends with theirs too. */
static int store_replacement(void *context, struct error *err)
{
	const struct key_change *change = context;
	sqlite3 *db = change->request->daemon->db;

	return key_rows_replace(db, &change->key, change->hash, change->old_ends_ns, err)
		       ?: access_note(db, change->request->exchange, ACCESS_KEY, change->key.id, "",
				      err);
}

static void read_new_times(struct fields *f, struct key_change *change)
{
	struct key_row *key = &change->key;
	uint64_t now = daemon_now_ns(change->request->daemon);
	uint64_t overlap_ns = fields_number(f, "overlapMs", 0, DURATION_MS_MAX, 0) * NS_PER_MS;
	uint64_t lifetime_ns = key->expires_ns - MIN(key->expires_ns, key->created_ns);

	change->old_ends_ns = overlap_ns ? MIN(now + overlap_ns, key->expires_ns ?: UINT64_MAX) : 0;
	key->expires_ns =
		read_expiry(change->request, f, key->expires_ns ? lifetime_ns / NS_PER_MS + 1 : 0);
	key->created_ns = now;
}

void route_replace_key(struct request *request)
{
	struct key_change change = { .request = request };
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	if (!find_lesser_key(request, &change.key))
		return;
	read_new_times(&f, &change);

	bool is_owners = text_equal(change.key.name, OWNER_KEY_NAME);

	if (is_owners && change.key.expires_ns)
		fields_fail(&f, "expiresInMs", "must be 0 for the owner's key");
	if (!request_fields_ok(request, &f))
		return;

	autofree char *secret = secret_draw(KEY_PREFIX, change.hash);

	if (is_owners && !text_equal(change.key.id, request->caller.key.id))
		answer_error(request->exchange, 403, "only the owner's key can replace itself");
	else if (admit(request, &change.key, &err) < 0 ||
		 db_atomically(request->daemon->db, true, store_replacement, &change, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		answer_with_secret(request, 200, &change.key, secret);
}
