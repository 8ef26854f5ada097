#include "api/store/audit_rows.h"

#include <sqlite3.h>

#include "api/store/db.h"

/* Beyond these, a sandbox's request only counts as a repeat of its last one to that route. */
#define RECORDS_OF_SANDBOX_MAX 100
#define REFUSALS_MERGED_NS (3600 * NS_PER_S)

/* "refused" is the key with the hash ?1, or with no id the node's first operator. */
#define WITH_REFUSED                                                                          \
	"WITH refused AS (SELECT account, id, name FROM keys WHERE hash = ?1 UNION ALL "      \
	"SELECT account, id, name FROM revoked_keys WHERE hash = ?1 UNION ALL "               \
	"SELECT min(id), NULL, NULL FROM accounts WHERE is_operator != 0 AND state = 'open' " \
	"LIMIT 1) "
#define FROM_KEPT_ACCOUNT "FROM accounts WHERE state != 'erased' AND "
#define IN_PAGE " AND time_ns >= ?2 AND time_ns < ?3 AND serial > ?4"

/* Gives the rows changed, or -1. */
static int run(struct store *store, struct query *query, struct error *err)
{
	return db_commit(store, EXPENDABLE, query, err) ?: store->changed;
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
				     "VALUES (?, now_ns(), ?, ?, ?, ?, ?) RETURNING serial";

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
	return store->returned;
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
		"FROM audit a JOIN refused r ON a.account = r.account AND key_id IS NOT DISTINCT "
		"FROM r.id "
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
		"SELECT serial, time_ns AS `time:time`, key_id AS `keyId`, key_name AS `keyName`, "
		"from_sandbox AS `fromSandbox`, peer AS address, action, subject, "
		"coalesce(subject_name, (SELECT name " FROM_KEPT_ACCOUNT "public_id = subject)) "
		"AS `subjectName`, iif(is_by_retention != 0, 'retention', NULL) AS `by`, "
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

/* SQLite's reader serves in a cluster too, so that all nodes take the same forms. */
int64_t store_parse_time(const char *text)
{
	static const char sql[] =
		"SELECT max(unixepoch(?1), 0) "
		"WHERE ?1 GLOB '[0-9][0-9][0-9][0-9]-*' AND unixepoch(?1) IS NOT NULL";
	sqlite3_stmt *statement = NULL;
	int64_t seconds = -1;
	sqlite3 *db;

	if (sqlite3_open(":memory:", &db) == SQLITE_OK &&
	    sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK &&
	    sqlite3_bind_text(statement, 1, text, -1, SQLITE_STATIC) == SQLITE_OK &&
	    sqlite3_step(statement) == SQLITE_ROW)
		seconds = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	sqlite3_close(db);
	return seconds;
}
