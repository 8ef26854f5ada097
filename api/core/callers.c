#include "api/core/callers.h"

#include <openssl/crypto.h>

#include "api/model/objects/scopes.h"
#include "api/model/secrets/own_token.h"
#include "api/store/account_rows.h"
#include "api/store/key_rows.h"
#include "api/store/pass_rows.h"

/* Keys that were used lately, by the first byte of their hash. */
static struct known {
	bool is_there;
	uint64_t access_changes;
	uint8_t hash[SECRET_HASH_SIZE];
	struct caller caller;
} known[UINT8_MAX + 1];

static int look_up(struct store *store, const uint8_t hash[SECRET_HASH_SIZE], struct known *entry,
		   struct error *err)
{
	struct caller caller = { 0 };

	/* Another node may just have changed it. */
	if (entry->is_there && !store_is_shared(store) &&
	    entry->access_changes == store_access_changes(store) &&
	    CRYPTO_memcmp(entry->hash, hash, SECRET_HASH_SIZE) == 0)
		return 1;
	int found = key_rows_by_hash(store, hash, &caller.key, err);

	if (found > 0)
		found = account_rows_get(store, caller.key.account, &caller.account, err);
	if (found > 0) {
		*entry = (struct known){ true, store_access_changes(store), .caller = caller };
		memcpy(entry->hash, hash, SECRET_HASH_SIZE);
	}
	return found;
}

static bool is_valid(const struct core *core, const struct caller *caller)
{
	return caller->account.state == ACCOUNT_OPEN &&
	       (!caller->key.expires_ns || caller->key.expires_ns > core_now_ns(core));
}

int caller_from_key(struct core *core, const char *secret, struct caller *caller, struct error *err)
{
	uint8_t hash[SECRET_HASH_SIZE];

	secret_hash(secret, hash);
	int found =
		core_require_contact(core, err) ?: look_up(core->store, hash, &known[hash[0]], err);

	if (found <= 0)
		return found;
	*caller = known[hash[0]].caller;
	return is_valid(core, caller);
}

int caller_from_key_id(struct core *core, const char *id, struct caller *caller, struct error *err)
{
	*caller = (struct caller){ 0 };
	int found =
		core_require_contact(core, err) ?: key_rows_get(core->store, id, &caller->key, err);

	if (found > 0)
		found = account_rows_get(core->store, caller->key.account, &caller->account, err);
	return found > 0 ? is_valid(core, caller) : found;
}

/* A sign-in's link stops being of use long before the sign-in would. */
static uint64_t end_ns(const struct pass_row *pass)
{
	uint64_t link_end_ns = pass->created_ns + NS_PER_S * 60 * PASS_LINK_MINUTES;

	return MIN(pass->expires_ns, pass->kind == PASS_SIGN_IN_LINK ? link_end_ns : UINT64_MAX);
}

int caller_from_pass(struct core *core, enum pass_kind kind, const char *secret,
		     struct pass_row *pass, struct caller *caller, struct error *err)
{
	uint8_t hash[SECRET_HASH_SIZE];

	secret_hash(secret, hash);
	int found = pass_rows_by_hash(core->store, hash, pass, err);

	if (found <= 0)
		return found;
	if (pass->kind != kind || end_ns(pass) <= core_now_ns(core))
		return 0;
	found = caller_from_key_id(core, pass->key_id, caller, err);
	memcpy(caller->pass_id, pass->id, MACHINE_ID_SIZE);
	caller->pass_expires_ns = pass->expires_ns;
	return found;
}

int caller_from_inside(struct core *core, int64_t account, const char *id, const char *token,
		       struct caller *caller, struct error *err)
{
	*caller = (struct caller){ .key = { .account = account, .scopes = SCOPES_FOR_SANDBOXES } };
	memcpy(caller->inside, id, MACHINE_ID_SIZE);
	snprintf(caller->key.sandboxes, sizeof(caller->key.sandboxes), " %s", id);
	int found =
		own_token_is_of(account, token)
			? core_require_contact(core, err)
				  ?: account_rows_get(core->store, account, &caller->account, err)
			: 0;

	return found > 0 ? is_valid(core, caller) : found;
}

char *sign_in_secret(const char *cookie, const char *csrf, unsigned port)
{
	return xasprintf("%s %s %u", cookie, csrf, port);
}
