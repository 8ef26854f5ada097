#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/listing.h"
#include "api/model/objects/scopes.h"
#include "api/store/access_rows.h"
#include "api/store/key_rows.h"

#define KEYS_MAX 1000
#define LIFETIME_MS_DEFAULT (UINT64_C(90) * 24 * 3600 * 1000)

static json_t *id_list_to_json(const char *list)
{
	json_t *ids = *list ? json_array() : json_null();

	for (; strlen(list) > MACHINE_ID_DIGITS; list += MACHINE_ID_SIZE)
		json_array_append_new(ids, json_stringn(list + 1, MACHINE_ID_DIGITS));
	return ids;
}

static json_t *key_to_json(void *core, const void *row)
{
	const struct key_row *key = row;

	return json_pack(
		"{ss ss so so so sb ss? so so}", "id", key->id, "name", key->name, "scopes",
		scopes_to_json(key->scopes), "sandboxes", id_list_to_json(key->sandboxes),
		"environments", id_list_to_json(key->environments), "ownOnly", *key->mark != '\0',
		"createdBy", text_or_null(key->created_by), "createdAt",
		json_from_time(key->created_ns), "expiresAt", json_from_time(key->expires_ns));
}

/* With no names, the list stays as it is. It answers if it gives false. */
static bool fill_list(struct call *call, const char *field, char list[ID_LIST_SIZE])
{
	size_t len = 0;

	if (given(call->input, field))
		snprintf(list, ID_LIST_SIZE, " ");
	for_each_text(name, given(call->input, field)) {
		autoenvironment struct environment_row environment = { 0 };
		autorow struct sandbox_row sandbox = { 0 };

		if (!(text_equal(field, "sandboxes") ? find_sandbox_named(call, name, &sandbox)
						     : find_environment(call, name, &environment)))
			return false;
		if (len + MACHINE_ID_SIZE < ID_LIST_SIZE)
			len += snprintf(list + len, ID_LIST_SIZE - len, " %s",
					*sandbox.id ? sandbox.id : environment.id);
	}
	return true;
}

/* One that is not asked for comes no later than the caller's own. 0 ms is never. */
static uint64_t read_expiry(struct call *call, uint64_t default_ms)
{
	uint64_t ms = number_or(call->input, "expiresInMs", default_ms);
	uint64_t end_ns = ms ? core_now_ns(call->core) + ms * NS_PER_MS : 0;
	uint64_t own_ns = call->caller.key.expires_ns;

	return own_ns && !given(call->input, "expiresInMs") ? MIN(end_ns ?: own_ns, own_ns)
							    : end_ns;
}

static int admit(struct call *call, const struct key_row *key, struct error *err)
{
	const char *excess = key_excess(key, &call->caller.key);
	int64_t count = key_rows_count(call->core->store, key->account, err);

	if (excess)
		return fault_set(err, FAULT_FORBIDDEN, "a key cannot make one with %s than its own",
				 excess);
	if (count >= KEYS_MAX)
		return fault_set(err, FAULT_FORBIDDEN,
				 "an account has at most %d keys; revoke some", KEYS_MAX);
	return count < 0 ? -1 : 0;
}

static void answer_with_secret(struct call *call, const struct key_row *key, const char *secret)
{
	json_t *answer = key_to_json(call->core, key);

	json_object_set_new(answer, "secret", json_string(secret));
	audit_set_subject(call, key->id, key->name);
	call_give(call, answer);
}

void op_create_key(struct call *call)
{
	const struct key_row *maker = &call->caller.key;
	struct key_row key = *maker;
	uint8_t hash[SECRET_HASH_SIZE];
	autofree char *secret = secret_draw(KEY_PREFIX, hash);
	struct error err;

	copy_text(key.name, text_field(call->input, "name"));
	key.scopes =
		scopes_from_json(given(call->input, "scopes")) ?: SCOPES_BY_DEFAULT & maker->scopes;
	key.expires_ns = read_expiry(call, LIFETIME_MS_DEFAULT);
	memcpy(key.created_by, maker->id, MACHINE_ID_SIZE);
	*key.mark = '\0';
	if (flag_or(call->input, "ownOnly", *maker->mark))
		random_hex(key.mark, MACHINE_ID_DIGITS);
	if (key_is_owners(&key)) {
		call_refuse_field(call, "name",
				  "is that of the key in the state folder; choose another");
	} else if (*key.mark && (*key.sandboxes || given(call->input, "sandboxes"))) {
		call_refuse_field(call, "ownOnly",
				  "cannot go with a limit to some sandboxes, since the key could "
				  "then make none and reach none");
	} else if (!fill_list(call, "sandboxes", key.sandboxes) ||
		   !fill_list(call, "environments", key.environments)) {
		return;
	} else if (admit(call, &key, &err) < 0 ||
		   key_rows_insert(call->core->store, &key, hash, &err) < 0) {
		fault_name_taken(&err, "a key", key.name);
		call_fail(call, &err);
	} else {
		answer_with_secret(call, &key, secret);
	}
}

void op_list_keys(struct call *call)
{
	struct page page = page_of(call, key_to_json);
	struct error err;

	page_give(call, "keys", &page,
		  key_rows_list(call->core->store, call->caller.account.serial, &page, &err), &err);
}

/* Replacing a key gives its secret, and with that its sandboxes. */
static bool may_know_of(const struct key_row *own, const struct key_row *key)
{
	return !*own->mark || text_equal(key->mark, own->mark) ||
	       text_equal(key->created_by, own->id);
}

/* The input's, if it is no wider than the caller's. It answers if it gives false. */
static bool find_lesser_key(struct call *call, struct key_row *key)
{
	const char *name = text_field(call->input, "key");
	struct error err;
	int found = key_rows_find(call->core->store, call->caller.account.serial, name, key, &err);

	if (found > 0 && !may_know_of(&call->caller.key, key))
		found = 0;
	if (!call_found(call, found, "key", name, &err))
		return false;
	audit_set_subject(call, key->id, key->name);
	/* Any key outlives one that is about to expire, and should be revocable by it even so. */
	struct key_row compared = *key;

	compared.expires_ns = call->caller.key.expires_ns;
	const char *excess = key_excess(&compared, &call->caller.key);

	return !excess || call_refuse(call, FAULT_FORBIDDEN,
				      "a key cannot manage one with %s than its own", excess);
}

static json_t *list_access(struct call *call, const struct key_row *key, struct error *err)
{
	return json_pack(
		"{so}", "access",
		access_rows_list(call->core->store, key->id, core_now_ns(call->core), err));
}

void op_list_key_access(struct call *call)
{
	struct key_row key;
	struct error err;

	if (find_lesser_key(call, &key))
		call_give_or_fail(call, list_access(call, &key, &err), &err);
}

void op_revoke_key(struct call *call)
{
	struct key_row key;
	struct error err;

	if (!find_lesser_key(call, &key))
		return;
	autojson json_t *ended = list_access(call, &key, &err);

	if (key_is_owners(&key)) {
		call_refuse(call, FAULT_CONFLICT,
			    "to revoke the owner's key, remove owner.key from the state folder and "
			    "restart the daemon");
	} else if (!ended || access_rows_revoke_key(call->core->store, key.id, &err) < 0) {
		call_fail(call, &err);
	} else {
		core_settle_access(call->core);
		call_give(call, json_incref(ended));
	}
}

/* Whoever is told the new secret can use it, so the key now ends with theirs too. */
static int store_replacement(struct call *call, const struct key_row *key,
			     const uint8_t hash[SECRET_HASH_SIZE], uint64_t old_ends_ns,
			     struct error *err)
{
	if (key_rows_replace(call->core->store, key, hash, old_ends_ns, err) < 0)
		return -1;
	return access_rows_note(call->core->store, &call->caller, ACCESS_KEY, key->id, "", err) < 0
		       ? -1
		       : 0;
}

void op_replace_key(struct call *call)
{
	uint64_t now = core_now_ns(call->core),
		 overlap_ns = number_field(call->input, "overlapMs") * NS_PER_MS;
	uint8_t hash[SECRET_HASH_SIZE];
	autofree char *secret = secret_draw(KEY_PREFIX, hash);
	struct key_row key;
	struct error err;

	if (!find_lesser_key(call, &key))
		return;
	uint64_t lifetime_ns = key.expires_ns - MIN(key.expires_ns, key.created_ns);
	uint64_t old_ends_ns = overlap_ns ? MIN(now + overlap_ns, key.expires_ns ?: UINT64_MAX) : 0;
	bool is_owners = key_is_owners(&key);

	key.expires_ns = read_expiry(call, key.expires_ns ? lifetime_ns / NS_PER_MS + 1 : 0);
	key.created_ns = now;
	if (is_owners && key.expires_ns)
		call_refuse_field(call, "expiresInMs", "must be 0 for the owner's key");
	else if (is_owners && !text_equal(key.id, call->caller.key.id))
		call_refuse(call, FAULT_FORBIDDEN, "only the owner's key can replace itself");
	else if (admit(call, &key, &err) < 0 ||
		 store_atomically(call->core->store, &err,
				  store_replacement(call, &key, hash, old_ends_ns, &err)) < 0)
		call_fail(call, &err);
	else
		answer_with_secret(call, &key, secret);
}
