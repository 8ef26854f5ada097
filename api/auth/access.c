#include "api/auth/access.h"

#include "api/account/janitor.h"
#include "api/auth/withdrawal.h"
#include "api/model/paths.h"
#include "api/proxy/sites.h"
#include "api/store/hold.h"
#include "lib/base/text.h"

/* As many as a guest can have running, and as many again whose end nobody has seen. */
#define SHELLS_KEPT "2048"

/* "family" is the key ?1 with all keys that stem from it, and "given" is their rows. */
#define WITH_FAMILY                                                                             \
	"WITH RECURSIVE family (id) AS (SELECT ?1 "                                             \
	"UNION SELECT k.id FROM family f JOIN keys k ON k.created_by = f.id "                   \
	"UNION SELECT a.subject FROM family f JOIN access a ON a.key_id = f.id AND kind = 1), " \
	"given AS (SELECT * FROM access WHERE key_id IN family AND NOT is_withdrawn) "
#define GIVEN(kind) "(SELECT subject FROM given WHERE kind = " #kind ")"

int access_note(sqlite3 *db, const struct exchange *exchange, enum access_kind kind,
		const char *subject, const char *holder, struct error *err)
{
	const struct exchange_tag *tag = &exchange->tag;
	const char *outdated =
		kind == ACCESS_SHARE_CODE
			? "DELETE FROM access WHERE kind = 5 AND subject = ?1 AND holder = ?2"
		: kind == ACCESS_SHELL
			? "DELETE FROM access WHERE serial IN (SELECT serial FROM access WHERE "
			  "kind = 2 AND holder = ?2 ORDER BY serial DESC LIMIT -1 "
			  "OFFSET " SHELLS_KEPT ")"
			: NULL;

	if (!*tag->key_id)
		return 0;
	if (outdated &&
	    db_commit(db_query(db, err, outdated, "tt", subject, holder), false, err) < 0)
		return -1;
	/* A shell does not outlive a power cut. */
	return db_commit(db_query(db, err,
				  "INSERT OR IGNORE INTO access (key_id, pass_id, kind, subject, "
				  "holder) VALUES (?, ?, ?, ?, ?)",
				  "ttitt", tag->key_id,
				  kind == ACCESS_SHELL ? text_or_null(tag->pass_id) : NULL,
				  (int64_t)kind, subject, holder),
			 kind != ACCESS_SHELL, err);
}

int access_find_sponsor(sqlite3 *db, const char *key_id, int64_t account,
			char sponsor[MACHINE_ID_SIZE], struct error *err)
{
	autofinalize sqlite3_stmt *query = db_query(
		db, err,
		"WITH RECURSIVE line (id, account, maker) AS ("
		"SELECT id, account, created_by FROM keys WHERE id = ?1 UNION "
		"SELECT k.id, k.account, k.created_by FROM line JOIN keys k ON k.id = maker) "
		"SELECT id FROM line WHERE account != ?2",
		"ti", key_id, account);
	int found = db_step(query, err);

	snprintf(sponsor, MACHINE_ID_SIZE, "%s", found > 0 ? db_text(query, 0) : "");
	return MIN(found, 0);
}

void access_forget_shell(sqlite3 *db, const char *command_id, const char *sandbox_id)
{
	struct error ignored;

	db_commit(db_query(db, &ignored,
			   "DELETE FROM access WHERE holder = ? AND kind = 2 AND subject = ?", "tt",
			   sandbox_id, command_id),
		  false, &ignored);
}

int access_copy(sqlite3 *db, const char *from_holder, const char *to_holder, struct error *err)
{
	return db_commit(
		db_query(db, err,
			 "INSERT OR IGNORE INTO access (key_id, pass_id, kind, subject, "
			 "holder, is_withdrawn) SELECT key_id, pass_id, kind, subject, ?2, "
			 "is_withdrawn FROM access WHERE holder = ?1 AND kind IN (2, 3)",
			 "tt", from_holder, to_holder),
		false, err);
}

void access_tidy(struct daemon *daemon)
{
	struct error ignored;
	autojson json_t *holders = db_texts(
		db_query(daemon->db, &ignored,
			 "SELECT DISTINCT holder FROM access WHERE holder != '' AND holder "
			 "NOT IN (SELECT id FROM sandboxes) AND holder NOT IN (SELECT id "
			 "FROM snapshots)",
			 ""),
		&ignored);
	json_t *holder;
	size_t i;

	/* A snapshot that is being saved has no row yet. */
	json_array_foreach(holders, i, holder)
		if (!hold_exists(daemon, PATH_SNAPSHOTS, json_string_value(holder)))
			db_commit(db_query(daemon->db, &ignored,
					   "DELETE FROM access WHERE holder = ?", "t",
					   json_string_value(holder)),
				  false, &ignored);
	db_execute(daemon->db,
		   "DELETE FROM access WHERE CASE kind "
		   "WHEN 1 THEN subject NOT IN (SELECT id FROM keys) "
		   "WHEN 4 THEN subject NOT IN (SELECT label FROM hosted_ports) "
		   "WHEN 5 THEN subject NOT IN (SELECT snapshot_id FROM shares) "
		   "WHEN 6 THEN subject NOT IN (SELECT id FROM webhooks) END",
		   &ignored);
}

json_t *access_list(struct daemon *daemon, const char *key_id, struct error *err)
{
	autofinalize sqlite3_stmt *query = db_query(
		daemon->db, err,
		WITH_FAMILY
		"SELECT 'key', id, name, NULL FROM keys WHERE id IN family AND id != ?1 UNION ALL "
		"SELECT iif(sandbox_id IS NULL, 'signIn', 'desktopLink'), p.id, name, sandbox_id "
		"  FROM passes p LEFT JOIN sandboxes s ON s.id = sandbox_id "
		"  WHERE key_id IN family AND p.expires_ns > ?2 UNION ALL "
		"SELECT DISTINCT iif(kind = 2, 'shell', 'sshKey'), subject, name, holder "
		"  FROM given JOIN sandboxes s ON s.id = holder "
		"  WHERE kind IN (2, 3) AND state != 'deleting' UNION ALL "
		"SELECT 'hostedPort', port, name, sandbox_id "
		"  FROM hosted_ports JOIN sandboxes s ON s.id = sandbox_id "
		"  WHERE state != 'deleting' AND label IN " GIVEN(
			4) " UNION ALL "
			   "SELECT 'shareCode', s.id, name, NULL "
			   "  FROM shares JOIN snapshots s ON s.id = snapshot_id "
			   "  WHERE s.id IN " GIVEN(
				   5) " UNION ALL "
				      "SELECT 'recoveryCode', public_id, name, NULL FROM accounts "
				      "WHERE state = 'closed' AND public_id IN " GIVEN(
					      7) " UNION ALL "
						 "SELECT 'webhook', id, NULL, NULL FROM "
						 "webhooks WHERE id IN " GIVEN(6),
		"ti", key_id, daemon_now_ns(daemon));
	autojson json_t *list = json_array();
	int found;

	while ((found = db_step(query, err)) > 0)
		json_array_append_new(list, json_pack("{ss ss ss? ss?}", "kind", db_text(query, 0),
						      "id", db_text(query, 1), "name",
						      sqlite3_column_text(query, 2), "sandboxId",
						      sqlite3_column_text(query, 3)));
	return found < 0 ? NULL : json_incref(list);
}

int access_revoke_key(sqlite3 *db, const char *key_id, struct error *err)
{
	static const char *const steps[] = {
		WITH_FAMILY "DELETE FROM hosted_ports WHERE label IN " GIVEN(4),
		/* The codes end here, and the janitor removes their disks. */
		WITH_FAMILY "UPDATE shares SET hash = randomblob(32), snapshot_id = id "
			    "WHERE snapshot_id IN " GIVEN(5),
		WITH_FAMILY "DELETE FROM webhooks WHERE id IN " GIVEN(6),
		WITH_FAMILY "UPDATE accounts SET recovery_hash = NULL WHERE public_id IN " GIVEN(7),
		WITH_FAMILY "UPDATE access SET is_withdrawn = 1, pass_id = NULL "
			    "WHERE key_id IN family AND kind IN (2, 3)",
		WITH_FAMILY "INSERT OR REPLACE INTO revoked_keys "
			    "SELECT hash, id, account, name FROM keys WHERE id IN family",
		WITH_FAMILY "DELETE FROM keys WHERE id IN family",
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (db_commit(db_query(db, err, steps[i], "t", key_id), true, err) < 0)
			return -1;
	return 0;
}

int access_end_pass(sqlite3 *db, const char *pass_id, struct error *err)
{
	return db_commit(db_query(db, err, "UPDATE access SET is_withdrawn = 1 WHERE pass_id = ?",
				  "t", pass_id),
			 false, err);
}

void access_settle(struct daemon *daemon)
{
	sites_forget_unstored(daemon);
	withdrawals_attend(daemon);
	janitor_wake(daemon);
}
