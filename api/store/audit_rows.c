#include "api/store/audit_rows.h"

#include "api/store/db.h"

/* Beyond these, a sandbox's request only counts as a repeat of its last one to that route. */
#define RECORDS_OF_SANDBOX_MAX 100
#define REFUSALS_MERGED_NS (3600 * NS_PER_S)

/* "refused" is the key with the hash ?1, or with no id the node's first operator. */
#define WITH_REFUSED                                                                     \
	"WITH refused AS (SELECT account, id, name FROM keys WHERE hash = ?1 UNION ALL " \
	"SELECT account, id, name FROM revoked_keys WHERE hash = ?1 UNION ALL "          \
	"SELECT min(id), NULL, NULL FROM accounts WHERE is_operator AND state = 'open' LIMIT 1) "
#define FROM_KEPT_ACCOUNT "FROM accounts WHERE state != 'erased' AND "
#define IN_PAGE " AND time_ns >= ?2 AND time_ns < ?3 AND serial > ?4"

/* Gives the rows changed, or -1. */
static int run(struct store *store, sqlite3_stmt *statement, struct error *err)
{
	return db_number(statement, err) < 0 ? -1 : sqlite3_changes(store->db);
}

int64_t audit_rows_insert(struct store *store, const struct caller *caller, const char *peer,
			  const char *action, struct error *err)
{
	static const char repeat[] =
		"UPDATE audit SET repeats = repeats + 1 WHERE serial = "
		"(SELECT max(serial) FROM audit WHERE from_sandbox = ?1 AND action = ?2) "
		"AND (SELECT count(*) FROM audit WHERE from_sandbox = ?1) >= ?3";
	static const char insert[] = "INSERT INTO audit (account, time_ns, key_id, key_name, "
				     "from_sandbox, peer, action) "
				     "VALUES (?, now_ns(), ?, ?, ?, ?, ?)";

	if (*caller->inside && run(store,
				   db_query(store, err, repeat, "tti", caller->inside, action,
					    (int64_t)RECORDS_OF_SANDBOX_MAX),
				   err) > 0)
		return 0;
	if (run(store,
		db_query(store, err, insert, "ittttt", caller->account.serial,
			 text_or_null(caller->key.id), text_or_null(caller->key.name),
			 text_or_null(caller->inside), text_or_null(peer), action),
		err) < 0)
		return -1;
	return sqlite3_last_insert_rowid(store->db);
}

int audit_rows_complete(struct store *store, const struct audit_outcome *outcomes, size_t count,
			struct error *err)
{
	static const char sql[] = "UPDATE audit SET status = ?, subject = ?, "
				  "subject_name = (SELECT ? " FROM_KEPT_ACCOUNT "id = account), "
				  "concerns = nullif(?, 0) WHERE serial = ?";
	int result = store_begin(store, err);

	for (const struct audit_outcome *each = outcomes; result >= 0 && each < outcomes + count;
	     each++)
		result = run(store,
			     db_query(store, err, sql, "ittii", (int64_t)each->status,
				      text_or_null(each->subject), text_or_null(each->subject_name),
				      each->concerned_account, each->serial),
			     err);
	return store_end(store, MIN(result, 0), err);
}

void audit_rows_insert_refusal(struct store *store, const uint8_t hash[SECRET_HASH_SIZE],
			       const char *peer, const char *action)
{
	static const char repeat[] = WITH_REFUSED
		"UPDATE audit SET repeats = repeats + 1 WHERE serial = (SELECT max(serial) "
		"FROM audit a JOIN refused r ON a.account = r.account AND key_id IS r.id "
		"WHERE status = 401 AND time_ns > now_ns() - ?2)";
	static const char insert[] = WITH_REFUSED
		"INSERT INTO audit (account, time_ns, key_id, key_name, peer, action, status) "
		"SELECT account, now_ns(), id, name, ?2, ?3, 401 FROM refused";
	struct error ignored;

	if (run(store, db_query(store, &ignored, repeat, "hi", hash, (int64_t)REFUSALS_MERGED_NS),
		&ignored) == 0)
		run(store,
		    db_query(store, &ignored, insert, "htt", hash, text_or_null(peer), action),
		    &ignored);
}

int audit_rows_insert_by_retention(struct store *store, int64_t account, const char *action,
				   const char *id, const char *name, struct error *err)
{
	static const char sql[] =
		"INSERT INTO audit "
		"(account, time_ns, is_by_retention, action, subject, subject_name, status) "
		"VALUES (?1, now_ns(), 1, ?2, ?3, (SELECT ?4 " FROM_KEPT_ACCOUNT "id = ?1), 204)";

	return run(store,
		   db_query(store, err, sql, "ittt", account, action, id, text_or_null(name)), err);
}

int audit_rows_list(struct store *store, int64_t account, struct period period, struct page *page,
		    struct error *err)
{
	/* An operator's key and address are not the account's to know. */
	static const char sql[] =
		"SELECT serial, time_ns AS 'time:time', key_id AS keyId, key_name AS keyName, "
		"from_sandbox AS fromSandbox, peer AS address, action, subject, "
		"coalesce(subject_name, (SELECT name " FROM_KEPT_ACCOUNT "public_id = subject)) "
		"AS subjectName, iif(is_by_retention, 'retention', NULL) AS 'by', "
		"nullif(status, 0) AS status, repeats FROM audit WHERE account = ?1" IN_PAGE
		" UNION ALL SELECT serial, time_ns, NULL, NULL, NULL, NULL, action, subject, "
		"(SELECT name " FROM_KEPT_ACCOUNT "id = ?1), "
		"rtrim('operator ' || coalesce((SELECT name " FROM_KEPT_ACCOUNT
		"id = account), '')), "
		"nullif(status, 0), repeats FROM audit WHERE concerns = ?1" IN_PAGE
		" ORDER BY serial";

	return db_list(db_query(store, err, sql, "iiii", account, period.from_ns, period.to_ns,
				page->cursor),
		       NULL, page, err);
}

int64_t store_parse_time(struct store *store, const char *text)
{
	static const char sql[] = "SELECT coalesce(iif(?1 GLOB '[0-9][0-9][0-9][0-9]-*', "
				  "max(unixepoch(?1), 0), NULL), -1)";
	struct error ignored;

	return db_count(store, &ignored, sql, "t", text);
}
