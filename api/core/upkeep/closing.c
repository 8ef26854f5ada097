#include "api/core/upkeep/closing.h"

#include "api/core/lifecycle/sandbox.h"
#include "api/core/lifecycle/spares.h"
#include "api/model/objects/scopes.h"
#include "api/store/access_rows.h"
#include "api/store/account_rows.h"
#include "api/store/key_rows.h"
#include "api/store/node_rows.h"
#include "api/store/sandbox_rows.h"

#define FIRST_KEY_NAME "first"
#define RECOVERY_PREFIX KEY_PREFIX "recover_"

typedef int change(struct core *core, struct account_row *row, const char *maker,
		   const uint8_t hash[SECRET_HASH_SIZE], struct error *err);

static int require_open(const struct account_row *row, struct error *err)
{
	return row->state == ACCOUNT_OPEN
		       ? 0
		       : fault_set(err, FAULT_CONFLICT, "the account is not open");
}

static int require_other_operator(struct core *core, const struct account_row *row,
				  struct error *err)
{
	int64_t other = account_rows_first_operator(core->store, row->serial, err);

	if (other)
		return other < 0 ? -1 : 0;
	return fault_set(
		err, FAULT_CONFLICT,
		"this is the last operator; first create another account with \"operator\"");
}

/* Gives the secret that the change was made with. */
static char *apply(struct core *core, change *store, const char *prefix, struct account_row *row,
		   const char *maker, struct error *err)
{
	uint8_t hash[SECRET_HASH_SIZE];
	char *secret = secret_draw(prefix, hash);

	if (store_atomically(core->store, err, store(core, row, maker, hash, err)) < 0) {
		free(secret);
		return NULL;
	}
	account_rows_get(core->store, row->serial, row, err);
	return secret;
}

void account_cut_visitors(struct core *core, int64_t account)
{
	struct error ignored;
	autojson json_t *ids = sandbox_rows_ids(core->store, account, &ignored);

	for_each_text(id, ids)
		core->ways->close_all(id);
	spares_forget_account(core, account);
	templates_forget_learnt(core->node, account);
	core_settle_access(core);
}

static int store_closed(struct core *core, struct account_row *row, const char *maker,
			const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	char sponsor[MACHINE_ID_SIZE];
	int found = access_rows_find_sponsor(core->store, maker, row->serial, sponsor, err);

	if (found < 0 || (found && row->is_operator &&
			  access_rows_hand_on(core->store, row->serial, sponsor, err) < 0))
		return -1;
	return task_rows_post_to_others(core->store, TASK_CUT_VISITORS, row->serial, err)
		       ?: account_rows_close(core->store, row->serial, core_now_ns(core), hash,
					     err);
}

char *account_close(struct core *core, struct account_row *row, const char *maker,
		    struct error *err)
{
	if (require_open(row, err) < 0 || require_other_operator(core, row, err) < 0)
		return NULL;
	char *code = apply(core, store_closed, RECOVERY_PREFIX, row, maker, err);

	if (code)
		account_cut_visitors(core, row->serial);
	return code;
}

static int store_first_key(struct core *core, struct account_row *row, const char *maker,
			   const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	struct key_row other,
		key = { .account = row->serial, .name = FIRST_KEY_NAME, .scopes = SCOPES_ALL };
	int had_one = key_rows_find(core->store, key.account, key.name, &other, err);
	char sponsor[MACHINE_ID_SIZE];

	if (had_one < 0 ||
	    access_rows_find_sponsor(core->store, maker, key.account, sponsor, err) < 0 ||
	    (had_one && access_rows_revoke_key(core->store, other.id, err) < 0))
		return -1;
	/* An operator's would be a way back in for a revoked key. A tenant's is the tenant's own.
	 */
	if (row->is_operator)
		copy_text(key.created_by,
			  key_rows_get(core->store, maker, &other, err) > 0 ? maker : sponsor);
	return key_rows_insert(core->store, &key, hash, err);
}

static int store_new(struct core *core, struct account_row *row, const char *maker,
		     const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	if (account_rows_insert(core->store, row, err) < 0)
		return fault_name_taken(err, "an account", row->name);
	return store_first_key(core, row, maker, hash, err);
}

char *account_found(struct core *core, struct account_row *row, const char *maker,
		    struct error *err)
{
	return apply(core, store_new, KEY_PREFIX, row, maker, err);
}

char *account_renew_first_key(struct core *core, struct account_row *row, const char *maker,
			      struct error *err)
{
	char *secret = require_open(row, err) < 0
			       ? NULL
			       : apply(core, store_first_key, KEY_PREFIX, row, maker, err);

	if (secret)
		core_settle_access(core);
	return secret;
}

static int store_reopened(struct core *core, struct account_row *row, const char *maker,
			  const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	char sponsor[MACHINE_ID_SIZE];

	if (access_rows_sponsor_of_code(core->store, row->id, sponsor, err) < 0)
		return -1;
	return store_first_key(core, row, text_or_null(maker) ?: sponsor, hash, err)
		       ?: account_rows_reopen(core->store, row->serial, err);
}

char *account_reopen(struct core *core, struct account_row *row, const char *maker,
		     struct error *err)
{
	if (row->state != ACCOUNT_CLOSED || row->closed_ns + REOPENING_NS <= core_now_ns(core)) {
		*err = (struct error){
			FAULT_CONFLICT,
			"only an account that was closed within the last 30 days can be reopened"
		};
		return NULL;
	}
	char *secret = apply(core, store_reopened, KEY_PREFIX, row, maker, err);

	if (secret)
		sandboxes_reopen_ssh(core, row->serial, err);
	return secret;
}

int account_erase(struct core *core, struct account_row *row, struct error *err)
{
	if (require_other_operator(core, row, err) < 0 ||
	    store_atomically(
		    core->store, err,
		    task_rows_post_to_others(core->store, TASK_CUT_VISITORS, row->serial, err)
			    ?: account_rows_erase(core->store, row->serial, err)) < 0)
		return -1;
	account_cut_visitors(core, row->serial);
	return 0;
}
