#include "api/account/audit.h"

#include "lib/log.h"
#include "lib/text.h"

#define FLUSH_MS 500

struct outcome {
	struct exchange_tag tag;
	unsigned status;
};

static struct daemon *audited;
static struct event *flush_timer;
static struct buffer outcomes;

/* These step their statements themselves: the database's reserve of space is for changes. */
static int write_outcomes(void *context, struct error *err)
{
	struct outcome outcome;

	for (size_t at = 0; at < outcomes.len; at += sizeof(outcome)) {
		memcpy(&outcome, outcomes.data + at, sizeof(outcome));

		autofinalize sqlite3_stmt *update =
			db_query(audited->db, err,
				 "UPDATE audit SET status = ?, subject = ? WHERE serial = ?", "iti",
				 (int64_t)outcome.status, text_or_null(outcome.tag.subject),
				 outcome.tag.audit_serial);

		if (db_step(update, err) < 0)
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

void audit_record(const struct caller *caller, struct exchange *exchange, const char *method,
		  const char *pattern)
{
	struct error err;
	autofinalize sqlite3_stmt *insert =
		db_query(audited->db, &err,
			 "INSERT INTO audit (account, time_ns, key_id, from_sandbox, peer, action) "
			 "VALUES (?, now_ns(), ?, ?, ?, ? || ' ' || ?)",
			 "ittttt", caller->account.serial, text_or_null(caller->key.id),
			 text_or_null(caller->inside), text_or_null(exchange_peer(exchange)),
			 method, pattern);

	if (db_step(insert, &err) < 0)
		log_line("not in the audit log: %s %s by account %s: %s", method, pattern,
			 caller->account.id, err.text);
	else
		exchange->tag.audit_serial = sqlite3_last_insert_rowid(audited->db);
}

void audit_set_subject(struct exchange *exchange, const char *id)
{
	snprintf(exchange->tag.subject, sizeof(exchange->tag.subject), "%s", id);
}

void audit_note_outcome(struct exchange *exchange, unsigned status)
{
	audited->answers_by_class[status / 100]++;
	if (!exchange->tag.audit_serial)
		return;
	if (!outcomes.len)
		timer_set(flush_timer, FLUSH_MS);
	buffer_append(&outcomes, &(struct outcome){ exchange->tag, status },
		      sizeof(struct outcome));
}
