#include "api/account/closing.h"

#include "api/auth/access.h"

#include "api/net/ssh_forward.h"
#include "api/proxy/sites.h"
#include "api/sandbox/spares.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

struct change {
	struct daemon *daemon;
	const struct account_row *row;
	uint8_t recovery_hash[SECRET_HASH_SIZE];
	const char *maker;
	char *secret;
};

static int conflict(struct error *err, const char *why)
{
	error_set(err, 0, "%s", why);
	err->code = EEXIST;
	return -1;
}

int account_require_other_operator(sqlite3 *db, const struct account_row *row, struct error *err)
{
	int64_t others = db_number(db_query(db, err,
					    "SELECT count(*) FROM accounts WHERE is_operator AND "
					    "state = 'open' AND id != ?",
					    "i", row->serial),
				   err);

	if (others)
		return others < 0 ? -1 : 0;
	return conflict(err, "this is the last operator; first make another with 'sbx account "
			     "create --operator'");
}

/* Each has the account's number as its one value. They end with NULL. */
static int run_steps(const struct change *change, const char *const *steps, struct error *err)
{
	for (; *steps; steps++)
		if (db_commit(db_query(change->daemon->db, err, *steps, "i", change->row->serial),
			      true, err) < 0)
			return -1;
	return 0;
}

static int remove_ways_in(const struct change *change, struct error *err)
{
	static const char *const steps[] = {
		"UPDATE access SET is_withdrawn = 1, pass_id = NULL WHERE kind = 3 AND key_id IN "
		"(SELECT id FROM keys WHERE account = ?)",
		"REPLACE INTO revoked_keys SELECT hash, id, account, name FROM keys WHERE account "
		"= ?",
		"DELETE FROM keys WHERE account = ?",
		"DELETE FROM hosted_ports WHERE sandbox_id IN (SELECT id FROM sandboxes WHERE "
		"account = ?)",
		/* The codes end here, and the janitor removes their disks. */
		"UPDATE shares SET hash = randomblob(32), snapshot_id = id WHERE account = ?",
		NULL,
	};

	return run_steps(change, steps, err);
}

static json_t *sandbox_ids(const struct change *change)
{
	struct error ignored;

	return db_texts(db_query(change->daemon->db, &ignored,
				 "SELECT id FROM sandboxes WHERE account = ?", "i",
				 change->row->serial),
			&ignored);
}

static void cut_visitors(const struct change *change)
{
	autojson json_t *ids = sandbox_ids(change);
	json_t *id;
	size_t i;

	json_array_foreach(ids, i, id) {
		sites_forget_sandbox(change->daemon, json_string_value(id));
		ssh_forward_close(change->daemon, json_string_value(id));
	}
	spares_forget_account(change->daemon, change->row->serial);
	access_settle(change->daemon);
}

/* An operator's recovery code, and its keys in other accounts, end with a key that stays. */
static int hand_on_to_sponsor(const struct change *change, struct error *err)
{
	static const char *const steps[] = {
		"INSERT INTO access (key_id, kind, subject, holder) SELECT ?1, 7, public_id, '' "
		"FROM accounts WHERE id = ?2",
		"UPDATE keys SET created_by = ?1 WHERE account != ?2 AND created_by IN "
		"(SELECT id FROM keys WHERE account = ?2)",
	};
	sqlite3 *db = change->daemon->db;
	char sponsor[MACHINE_ID_SIZE];

	if (access_find_sponsor(db, change->maker, change->row->serial, sponsor, err) < 0)
		return -1;
	for (size_t i = 0; change->row->is_operator && *sponsor && i < ARRAY_SIZE(steps); i++)
		if (db_commit(db_query(db, err, steps[i], "ti", sponsor, change->row->serial), true,
			      err) < 0)
			return -1;
	return 0;
}

static int store_closed(void *context, struct error *err)
{
	const struct change *change = context;

	if (hand_on_to_sponsor(change, err) < 0 || remove_ways_in(change, err) < 0)
		return -1;
	return db_commit(db_query(change->daemon->db, err,
				  "UPDATE accounts SET state = 'closed', closed_ns = ?, "
				  "recovery_hash = ? WHERE id = ?",
				  "ibi", daemon_now_ns(change->daemon), change->recovery_hash,
				  (size_t)SECRET_HASH_SIZE, change->row->serial),
			 true, err);
}

/* The row is then as it is stored. */
static int apply(struct change *change, int (*store)(void *, struct error *),
		 struct account_row *row, struct error *err)
{
	if (db_atomically(change->daemon->db, true, store, change, err) == 0) {
		account_rows_get(change->daemon->db, row->serial, row, err);
		return 0;
	}
	free(change->secret);
	return -1;
}

char *account_close(struct daemon *daemon, struct account_row *row, const char *maker,
		    struct error *err)
{
	struct change change = { daemon, .row = row, .maker = maker };

	if (row->state != ACCOUNT_OPEN ? conflict(err, "the account is not open")
				       : account_require_other_operator(daemon->db, row, err))
		return NULL;
	change.secret = secret_draw(RECOVERY_PREFIX, change.recovery_hash);
	if (apply(&change, store_closed, row, err) < 0)
		return NULL;
	cut_visitors(&change);
	return change.secret;
}

static int store_first_key(void *context, struct error *err)
{
	struct change *change = context;

	change->secret = caller_first_key(change->daemon->db, change->row, change->maker, err);
	return change->secret ? 0 : -1;
}

char *account_renew_first_key(struct daemon *daemon, struct account_row *row, const char *maker,
			      struct error *err)
{
	struct change change = { daemon, .row = row, .maker = maker };

	if (row->state != ACCOUNT_OPEN ? conflict(err, "the account is not open")
				       : apply(&change, store_first_key, row, err))
		return NULL;
	access_settle(daemon);
	return change.secret;
}

static int store_open(void *context, struct error *err)
{
	static const char *const steps[] = { "UPDATE accounts SET state = 'open', closed_ns = 0, "
					     "recovery_hash = NULL WHERE id = ?",
					     "DELETE FROM access WHERE kind = 7 AND subject = "
					     "(SELECT public_id FROM accounts WHERE id = ?)",
					     NULL };
	return store_first_key(context, err) ?: run_steps(context, steps, err);
}

char *account_reopen(struct daemon *daemon, struct account_row *row, const char *maker,
		     struct error *err)
{
	struct change change = { daemon, .row = row, .maker = maker };

	if (row->state != ACCOUNT_CLOSED ||
	    row->closed_ns + REOPENING_NS <= daemon_now_ns(daemon)) {
		conflict(err,
			 "only an account that was closed within the last 30 days can be reopened");
		return NULL;
	}
	autojson json_t *sponsor = db_texts(
		db_query(daemon->db, err,
			 "SELECT key_id FROM access WHERE kind = 7 AND subject = ?", "t", row->id),
		err);

	change.maker = text_or_null(maker) ?: json_string_value(json_array_get(sponsor, 0)) ?: "";
	if (!sponsor || apply(&change, store_open, row, err) < 0)
		return NULL;

	autojson json_t *ids = sandbox_ids(&change);
	json_t *id;
	size_t i;

	json_array_foreach(ids, i, id)
		ssh_forward_restore(daemon, json_string_value(id));
	return change.secret;
}

static int store_erased(void *context, struct error *err)
{
	static const char *const steps[] = {
		"UPDATE accounts SET state = 'erased', name = 'erased ' || id WHERE id = ?",
		"UPDATE accounts SET is_operator = 0, recovery_hash = NULL WHERE id = ?",
		"UPDATE accounts SET default_environment = NULL WHERE id = ?",
		"DELETE FROM environments WHERE account = ?",
		"DELETE FROM upgrades WHERE account = ?",
		"DELETE FROM webhooks WHERE account = ?",
		"DELETE FROM revoked_keys WHERE account = ?",
		"UPDATE audit SET peer = NULL, key_name = NULL, subject_name = NULL WHERE account "
		"= ?",
		NULL,
	};

	return remove_ways_in(context, err) ?: run_steps(context, steps, err);
}

int account_erase(struct daemon *daemon, struct account_row *row, struct error *err)
{
	struct change change = { daemon, .row = row };

	if (account_require_other_operator(daemon->db, row, err) < 0 ||
	    apply(&change, store_erased, row, err) < 0)
		return -1;
	cut_visitors(&change);
	return 0;
}

int account_find_by_code(sqlite3 *db, const char *code, struct account_row *row, struct error *err)
{
	uint8_t hash[SECRET_HASH_SIZE];

	secret_hash(code, hash);

	int64_t serial =
		db_number(db_query(db, err, "SELECT id FROM accounts WHERE recovery_hash = ?", "b",
				   hash, sizeof(hash)),
			  err);

	return serial < 0 ? -1 : account_rows_get(db, serial, row, err);
}
