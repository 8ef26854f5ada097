#include "api/account/audit.h"

#include "api/auth/rate_limit.h"
#include "api/timer.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define FLUSH_MS 500
/* Beyond these, a sandbox's request only counts as a repeat of its last one to that route. */
#define RECORDS_OF_SANDBOX_MAX 100
/* Anybody can send a wrong key, so that must cost little. */
#define REFUSALS_PER_MINUTE 600
#define REFUSALS_MERGED_NS (3600 * NS_PER_S)

#define UNLESS_ERASED(value, account) \
	"(SELECT " value " FROM accounts WHERE id = " account " AND state != 'erased')"

static struct daemon *audited;
static struct event *flush_timer;
static struct buffer outcomes; /* of struct exchange_tag */
static struct rate_limit refusals;

/* Not db_commit: the database's reserve of space is for changes. Gives the rows changed, or -1. */
static int run(sqlite3_stmt *statement, struct error *err)
{
	int result = db_step(statement, err);

	sqlite3_finalize(statement);
	return result < 0 ? -1 : sqlite3_changes(audited->db);
}

static int write_outcomes(void *context, struct error *err)
{
	struct exchange_tag tag;

	for (size_t at = 0; at < outcomes.len; at += sizeof(tag)) {
		memcpy(&tag, outcomes.data + at, sizeof(tag));
		if (run(db_query(audited->db, err,
				 "UPDATE audit SET status = ?, subject = ?, subject_name "
				 "= " UNLESS_ERASED(
					 "?",
					 "account") ", concerns = nullif(?, 0) WHERE serial = ?",
				 "ittii", (int64_t)tag.status, text_or_null(tag.subject),
				 text_or_null(tag.subject_name), tag.concerned_account,
				 tag.audit_serial),
			err) < 0)
			return -1;
	}
	return 0;
}

void audit_flush(void)
{
	struct error err;

	if (outcomes.len && db_atomically(audited->db, false, write_outcomes, NULL, &err) < 0)
		log_line("complete the audit log: %s", err.text);
	buffer_free(&outcomes);
}

static void on_flush_due(evutil_socket_t fd, short what, void *context)
{
	audit_flush();
}

void audit_start(struct daemon *daemon)
{
	audited = daemon;
	flush_timer = evtimer_new(daemon->base, on_flush_due, NULL);
}

static bool counts_as_repeat(const char *sandbox_id, const char *action)
{
	struct error ignored;

	return run(db_query(audited->db, &ignored,
			    "UPDATE audit SET repeats = repeats + 1 WHERE serial = (SELECT "
			    "max(serial) FROM audit WHERE from_sandbox = ?1 AND action = ?2) AND "
			    "(SELECT count(*) FROM audit WHERE from_sandbox = ?1) >= ?3",
			    "tti", sandbox_id, action, (int64_t)RECORDS_OF_SANDBOX_MAX),
		   &ignored) > 0;
}

void audit_record(const struct caller *caller, struct exchange *exchange, const char *method,
		  const char *pattern)
{
	autofree char *action = xasprintf("%s %s", method, pattern);
	struct error err;

	if (*caller->inside && counts_as_repeat(caller->inside, action))
		return;
	if (run(db_query(audited->db, &err,
			 "INSERT INTO audit (account, time_ns, key_id, key_name, from_sandbox, "
			 "peer, "
			 "action) VALUES (?, now_ns(), ?, ?, ?, ?, ?)",
			 "ittttt", caller->account.serial, text_or_null(caller->key.id),
			 text_or_null(caller->key.name), text_or_null(caller->inside),
			 text_or_null(exchange_peer(exchange)), action),
		&err) < 0)
		log_line("not in the audit log: %s by account %s: %s", action, caller->account.id,
			 err.text);
	else
		exchange->tag.audit_serial = sqlite3_last_insert_rowid(audited->db);
}

/* "refused" is the key with the hash ?1, or with no id the node's first operator. */
#define WITH_REFUSED                                                                     \
	"WITH refused AS (SELECT account, id, name FROM keys WHERE hash = ?1 UNION ALL " \
	"SELECT account, id, name FROM revoked_keys WHERE hash = ?1 UNION ALL "          \
	"SELECT min(id), NULL, NULL FROM accounts WHERE is_operator AND state = 'open' LIMIT 1) "

void audit_note_refused_key(struct exchange *exchange, const char *secret, const char *method,
			    const char *pattern)
{
	uint8_t hash[SECRET_HASH_SIZE];
	struct error ignored;

	if (rate_limit_take(&refusals, REFUSALS_PER_MINUTE))
		return;
	secret_hash(secret, hash);
	if (run(db_query(
			audited->db, &ignored,
			WITH_REFUSED
			"UPDATE audit SET repeats = repeats + 1 WHERE serial = (SELECT max(serial) "
			"FROM audit a JOIN refused r ON a.account = r.account AND key_id IS r.id "
			"WHERE status = 401 AND time_ns > now_ns() - ?2)",
			"bi", hash, sizeof(hash), (int64_t)REFUSALS_MERGED_NS),
		&ignored) == 0)
		run(db_query(audited->db, &ignored,
			     WITH_REFUSED
			     "INSERT INTO audit (account, time_ns, key_id, key_name, peer, action, "
			     "status) SELECT account, now_ns(), id, name, ?2, ?3 || ' ' || ?4, 401 "
			     "FROM refused",
			     "bttt", hash, sizeof(hash), text_or_null(exchange_peer(exchange)),
			     method, pattern),
		    &ignored);
}

void audit_note_retention(int64_t account, const char *action, const char *id, const char *name)
{
	struct error err;

	if (run(db_query(audited->db, &err,
			 "INSERT INTO audit (account, time_ns, is_by_retention, action, subject, "
			 "subject_name, status) VALUES (?1, now_ns(), 1, ?2, ?3, " UNLESS_ERASED(
				 "?4", "?1") ", 204)",
			 "ittt", account, action, id, text_or_null(name)),
		&err) < 0)
		log_line("not in the audit log: %s of %s: %s", action, id, err.text);
}

static void queue_outcome(const struct exchange *exchange)
{
	if (!exchange->tag.audit_serial)
		return;
	if (!outcomes.len)
		timer_set(flush_timer, FLUSH_MS);
	buffer_append(&outcomes, &exchange->tag, sizeof(exchange->tag));
}

void audit_set_named_subject(struct exchange *exchange, const char *id, const char *name)
{
	struct exchange_tag *tag = &exchange->tag;

	snprintf(tag->subject, sizeof(tag->subject), "%s", id);
	snprintf(tag->subject_name, sizeof(tag->subject_name), "%s", name);
	/* A stream of events may have begun before its subject existed. */
	if (tag->has_outcome)
		queue_outcome(exchange);
}

void audit_set_subject(struct exchange *exchange, const char *id)
{
	if (!text_equal(exchange->tag.subject, id))
		audit_set_named_subject(exchange, id, "");
}

void audit_note_outcome(struct exchange *exchange, unsigned status)
{
	struct exchange_tag *tag = &exchange->tag;

	audited->answers_by_class[status / 100] += !tag->has_outcome;
	tag->has_outcome = true;
	tag->status = status;
	queue_outcome(exchange);
	/* After a crash, nothing else would tell what it was. */
	if (exchange->request.llhttp.method == HTTP_DELETE)
		audit_flush();
}
