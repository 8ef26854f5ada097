#include "api/auth/caller.h"

#include <openssl/crypto.h>

#include "api/auth/access.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define FIRST_KEY_NAME "first"

/* Keys that were used lately, by the first byte of their hash. */
static struct known {
	uint64_t generation;
	uint8_t hash[SECRET_HASH_SIZE];
	struct caller caller;
} known[UINT8_MAX + 1];
static uint64_t generation = 1;

void callers_forget(void)
{
	generation++;
}

static int look_up(sqlite3 *db, const uint8_t hash[SECRET_HASH_SIZE], struct known *entry,
		   struct error *err)
{
	struct caller caller = { 0 };
	int found = key_rows_by_hash(db, hash, &caller.key, err);

	if (found > 0)
		found = account_rows_get(db, caller.key.account, &caller.account, err);
	if (found > 0) {
		*entry = (struct known){ generation, .caller = caller };
		memcpy(entry->hash, hash, SECRET_HASH_SIZE);
	}
	return found;
}

static bool is_valid(const struct daemon *daemon, const struct caller *caller)
{
	return caller->account.state == ACCOUNT_OPEN &&
	       (!caller->key.expires_ns || caller->key.expires_ns > daemon_now_ns(daemon));
}

int caller_from_key(struct daemon *daemon, const char *secret, struct caller *caller,
		    struct error *err)
{
	uint8_t hash[SECRET_HASH_SIZE];

	secret_hash(secret, hash);

	struct known *entry = &known[hash[0]];
	int found = entry->generation == generation &&
				    CRYPTO_memcmp(entry->hash, hash, sizeof(hash)) == 0
			    ? 1
			    : look_up(daemon->db, hash, entry, err);

	if (found <= 0)
		return found;
	if (!is_valid(daemon, &entry->caller))
		return 0;
	*caller = entry->caller;
	return 1;
}

int caller_from_key_id(struct daemon *daemon, const char *id, struct caller *caller,
		       struct error *err)
{
	*caller = (struct caller){ 0 };

	int found = key_rows_get(daemon->db, id, &caller->key, err);

	if (found > 0)
		found = account_rows_get(daemon->db, caller->key.account, &caller->account, err);
	return found > 0 ? is_valid(daemon, caller) : found;
}

bool caller_has_scopes(const struct caller *caller, unsigned scopes)
{
	return (caller->key.scopes & scopes) == scopes &&
	       (caller->account.is_operator || !(scopes & SCOPES_OF_OPERATORS));
}

bool caller_has_leave(const struct caller *caller, enum tool_leave leave)
{
	return !caller->tool_rules || caller->tool_rules->leaves & leave;
}

struct reach caller_reach(const struct caller *caller)
{
	return (struct reach){
		text_or_null(caller->key.sandboxes), text_or_null(caller->key.environments),
		caller_has_leave(caller, TOOLS_REACH_OTHER_SANDBOXES) ? NULL : caller->key.id
	};
}

bool caller_reaches(const struct caller *caller, const char *sandbox_id,
		    const struct sandbox_spec *spec)
{
	return id_list_allows(caller->key.sandboxes, sandbox_id) &&
	       id_list_allows(caller->key.environments, spec->environment.id) &&
	       (caller_has_leave(caller, TOOLS_REACH_OTHER_SANDBOXES) ||
		text_equal(spec->tool_key, caller->key.id));
}

char *caller_first_key(sqlite3 *db, const struct account_row *account, const char *maker,
		       struct error *err)
{
	struct key_row earlier,
		key = { .account = account->serial, .name = FIRST_KEY_NAME, .scopes = SCOPES_ALL };
	int had_one = key_rows_find(db, key.account, key.name, &earlier, err);
	uint8_t hash[SECRET_HASH_SIZE];
	char *secret = secret_draw(KEY_PREFIX, hash);

	char sponsor[MACHINE_ID_SIZE];

	if (had_one >= 0 && access_find_sponsor(db, maker, key.account, sponsor, err) == 0 &&
	    (!had_one || access_revoke_key(db, earlier.id, err) == 0)) {
		/* An operator's would be a way back in for a revoked key. A tenant's is its own. */
		if (account->is_operator)
			snprintf(key.created_by, sizeof(key.created_by), "%s",
				 db_has_id(db, "keys", maker, err) > 0 ? maker : sponsor);
		if (key_rows_insert(db, &key, hash, err) == 0)
			return secret;
	}
	free(secret);
	return NULL;
}
