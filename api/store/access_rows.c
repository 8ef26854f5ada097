#include "api/store/access_rows.h"

#include "api/store/db.h"

/* As many as a guest can have running, and as many again whose end nobody has seen. */
#define SHELLS_KEPT "2048"

/* "family" is the key ?1 with all keys that stem from it, and "given" is their rows. */
#define WITH_FAMILY                                                                     \
	"WITH RECURSIVE family (id) AS (SELECT ?1 UNION SELECT made FROM family JOIN (" \
	" SELECT created_by AS maker, id AS made FROM keys UNION ALL"                   \
	" SELECT key_id, subject FROM access WHERE kind = 1) m ON maker = id), "        \
	"given AS (SELECT * FROM access WHERE key_id " IN_FAMILY " AND is_withdrawn = 0) "
#define IN_FAMILY "IN (SELECT id FROM family)"
#define GIVEN "IN (SELECT subject FROM given WHERE kind = "

/* Another node may be revoking it at this moment, and would miss what is noted after that. */
static int require_key(struct store *store, const struct caller *caller, struct error *err)
{
	int64_t found = store_lock_account(store, caller->account.serial, err)
				?: db_count(store, err, "SELECT 1 FROM keys WHERE id = ?", "t",
					    caller->key.id);

	return found ? MIN(found, 0)
		     : fault_set(err, FAULT_UNAUTHORIZED, "the key has ended in the meantime");
}

int64_t access_rows_note(struct store *store, const struct caller *caller, enum access_kind kind,
			 const char *subject, const char *holder, struct error *err)
{
	static const char *const outdated[] = {
		[ACCESS_SHELL] = "DELETE FROM access WHERE serial IN (SELECT serial FROM access "
				 "WHERE kind = 2 AND holder = ?2 ORDER BY serial DESC " SQL_NO_LIMIT
				 "OFFSET " SHELLS_KEPT ")",
		[ACCESS_SHARE_CODE] =
			"DELETE FROM access WHERE kind = 5 AND subject = ?1 AND holder = ?2",
	};
	static const char insert[] =
		"INSERT INTO access (key_id, pass_id, kind, subject, holder) "
		"VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING serial";
	bool is_shell = kind == ACCESS_SHELL;

	if (!*caller->key.id)
		return 0;
	if (store_is_shared(store) && require_key(store, caller, err) < 0)
		return -1;
	/* A shell does not outlive a power cut. */
	if ((kind < ARRAY_SIZE(outdated) && outdated[kind] &&
	     db_change(store, QUICK, err, outdated[kind], "tt", subject, holder) < 0) ||
	    db_change(store, is_shell ? QUICK : DURABLE, err, insert, "ttitt", caller->key.id,
		      is_shell ? text_or_null(caller->pass_id) : NULL, (int64_t)kind, subject,
		      holder) < 0)
		return -1;
	return store->returned;
}

int access_rows_delete(struct store *store, int64_t serial, struct error *err)
{
	return db_change(store, QUICK, err, "DELETE FROM access WHERE serial = ?", "i", serial);
}

void access_rows_forget_shell(struct store *store, const char *command_id, const char *sandbox_id)
{
	struct error ignored;

	db_change(store, QUICK, &ignored,
		  "DELETE FROM access WHERE holder = ? AND kind = 2 AND subject = ?", "tt",
		  sandbox_id, command_id);
}

int access_rows_copy(struct store *store, const char *from_holder, const char *to_holder,
		     struct error *err)
{
	static const char sql[] =
		"INSERT INTO access (key_id, pass_id, kind, subject, holder, is_withdrawn) "
		"SELECT key_id, pass_id, kind, subject, ?2, is_withdrawn FROM access "
		"WHERE holder = ?1 AND kind IN (2, 3) ON CONFLICT DO NOTHING";

	return db_change(store, QUICK, err, sql, "tt", from_holder, to_holder);
}

void access_rows_tidy(struct store *store, bool (*is_being_made)(void *context, const char *id),
		      void *context)
{
	static const char gone[] = "SELECT DISTINCT holder FROM access WHERE holder != '' "
				   "AND (node = own_node() OR node NOT IN (SELECT id FROM nodes)) "
				   "AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE id = holder) "
				   "AND NOT EXISTS (SELECT 1 FROM snapshots WHERE id = holder)";
	static const char ended[] = "DELETE FROM access WHERE CASE kind "
				    "WHEN 1 THEN subject NOT IN (SELECT id FROM keys) "
				    "WHEN 4 THEN subject NOT IN (SELECT label FROM hosted_ports) "
				    "WHEN 5 THEN subject NOT IN (SELECT snapshot_id FROM shares) "
				    "WHEN 6 THEN subject NOT IN (SELECT id FROM webhooks) END";
	struct error ignored;
	autojson json_t *holders = db_texts(db_query(store, &ignored, gone, ""), &ignored);

	for_each_text(holder, holders)
		if (!is_being_made(context, holder))
			db_change(store, QUICK, &ignored, "DELETE FROM access WHERE holder = ?",
				  "t", holder);
	db_change(store, QUICK, &ignored, ended, "");
}

json_t *access_rows_list(struct store *store, const char *key_id, uint64_t now_ns,
			 struct error *err)
{
	static const char sql[] = WITH_FAMILY
		"SELECT 'key' AS kind, id, name, NULL AS `sandboxId` FROM keys "
		" WHERE id " IN_FAMILY " AND id != ?1 UNION ALL "
		"SELECT iif(sandbox_id IS NULL, 'signIn', 'desktopLink'), p.id, name, sandbox_id "
		" FROM passes p LEFT JOIN sandboxes s ON s.id = sandbox_id "
		" WHERE key_id " IN_FAMILY " AND p.expires_ns > ?2 UNION ALL "
		"SELECT DISTINCT iif(kind = 2, 'shell', 'sshKey'), subject, name, holder "
		" FROM given JOIN sandboxes s ON s.id = holder "
		" WHERE kind IN (2, 3) AND state != 'deleting' UNION ALL "
		"SELECT 'hostedPort', CAST(port AS TEXT), name, sandbox_id "
		" FROM hosted_ports JOIN sandboxes s ON s.id = sandbox_id "
		" WHERE state != 'deleting' AND label " GIVEN "4) UNION ALL "
		"SELECT 'shareCode', s.id, name, NULL "
		" FROM shares JOIN snapshots s ON s.id = snapshot_id "
		" WHERE s.id " GIVEN "5) UNION ALL "
		"SELECT 'recoveryCode', public_id, name, NULL FROM accounts "
		" WHERE state = 'closed' AND public_id " GIVEN "7) UNION ALL "
		"SELECT 'webhook', id, NULL, NULL FROM webhooks WHERE id " GIVEN "6)";

	return db_records(db_query(store, err, sql, "ti", key_id, now_ns), err);
}

int access_rows_revoke_key(struct store *store, const char *key_id, struct error *err)
{
	static const char *const steps[] = {
		WITH_FAMILY "DELETE FROM hosted_ports WHERE label " GIVEN "4)",
		/* The codes end here, and the janitor removes their disks. */
		WITH_FAMILY "UPDATE shares SET hash = randomblob(32), snapshot_id = id "
			    "WHERE snapshot_id " GIVEN "5)",
		WITH_FAMILY "DELETE FROM webhooks WHERE id " GIVEN "6)",
		WITH_FAMILY "UPDATE accounts SET recovery_hash = NULL WHERE public_id " GIVEN "7)",
		WITH_FAMILY "UPDATE access SET is_withdrawn = 1, pass_id = NULL "
			    "WHERE key_id " IN_FAMILY " AND kind IN (2, 3)",
		WITH_FAMILY "INSERT INTO revoked_keys SELECT hash, id, account, name FROM keys "
			    "WHERE id " IN_FAMILY " ON CONFLICT DO NOTHING",
		WITH_FAMILY "DELETE FROM keys WHERE id " IN_FAMILY,
		NULL,
	};

	return db_change_in_steps(store, DURABLE | FREEING | OF_ACCESS, steps, key_id, 0, err);
}

int access_rows_find_sponsor(struct store *store, const char *key_id, int64_t account,
			     char sponsor[MACHINE_ID_SIZE], struct error *err)
{
	static const char sql[] =
		"WITH RECURSIVE line (id, account, maker) AS ("
		"SELECT id, account, created_by FROM keys WHERE id = ?1 UNION "
		"SELECT k.id, k.account, k.created_by FROM line JOIN keys k ON k.id = maker) "
		"SELECT id FROM line WHERE account != ?2";

	return db_id(db_query(store, err, sql, "ti", key_id, account), sponsor, err);
}

int access_rows_hand_on(struct store *store, int64_t account, const char *sponsor,
			struct error *err)
{
	static const char *const steps[] = {
		"INSERT INTO access (key_id, kind, subject, holder) "
		"SELECT ?1, 7, public_id, '' FROM accounts WHERE id = ?2",
		"UPDATE keys SET created_by = ?1 "
		"WHERE account != ?2 AND created_by IN (SELECT id FROM keys WHERE account = ?2)",
		NULL,
	};

	return db_change_in_steps(store, DURABLE | OF_ACCESS, steps, sponsor, account, err);
}

int access_rows_sponsor_of_code(struct store *store, const char *account_id,
				char sponsor[MACHINE_ID_SIZE], struct error *err)
{
	return db_id(db_query(store, err,
			      "SELECT key_id FROM access WHERE kind = 7 AND subject = ?", "t",
			      account_id),
		     sponsor, err);
}

json_t *access_rows_to_withdraw(struct store *store, struct error *err)
{
	/* An SSH key that a valid key has installed too stays. */
	static const char spared[] =
		"DELETE FROM access AS a WHERE is_withdrawn != 0 AND EXISTS (SELECT 1 FROM access "
		"b "
		"WHERE b.is_withdrawn = 0 AND b.holder = a.holder AND b.kind = 3 "
		"AND b.subject = a.subject)";
	static const char owed[] =
		"SELECT serial AS number, kind, subject, holder, "
		"pass_id IS NOT NULL AS `flag:isOfSignIn` FROM access WHERE is_withdrawn != 0 "
		"AND EXISTS (SELECT 1 FROM sandboxes s WHERE id = holder AND s.node = own_node()) "
		"ORDER BY is_withdrawn, kind";

	db_change(store, QUICK, err, spared, "");
	return db_records(db_query(store, err, owed, ""), err);
}

void access_rows_put_last(struct store *store, int64_t serial)
{
	struct error ignored;

	db_change(store, QUICK, &ignored,
		  "UPDATE access SET is_withdrawn = is_withdrawn + 1 WHERE serial = ?", "i",
		  serial);
}

bool access_rows_have_ssh_key_to_withdraw(struct store *store, const char *sandbox_id)
{
	struct error ignored;

	return db_count(store, &ignored,
			"SELECT 1 FROM access WHERE holder = ? AND kind = 3 AND is_withdrawn != 0",
			"t", sandbox_id);
}
