#include "api/auth/withdrawal.h"

#include <signal.h>

#include "api/auth/access.h"
#include "api/net/ssh_forward.h"
#include "api/sandbox/agent_link.h"
#include "api/sandbox/sandbox.h"
#include "api/timer.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define RETRY_MS 10000

/* As the user: drops the key $1, and ends that user's logins, which sshd names in its title. */
static const char remove_ssh_key[] =
	"user=$(id -un); eval \"file=~$user/.ssh/authorized_keys\"\n"
	"if [ -e \"$file\" ]; then\n"
	"  kept=$(grep -vF -e \"$1\" \"$file\"); [ $? -le 1 ] || exit\n"
	"  printf '%s\\n' \"$kept\" >\"$file\" || exit\n"
	"fi\n"
	"for login in $(grep -laE \"^sshd(-session)?: $user([^[:alnum:]_.-]|$)\" "
	"/proc/[0-9]*/cmdline); do\n"
	"  login=${login#/proc/}; kill \"${login%/*}\"\n"
	"done; exit 0";

struct withdrawal {
	LIST_ENTRY(withdrawal) link;
	struct daemon *daemon;
	int64_t serial;
	enum access_kind kind;
	char sandbox_id[MACHINE_ID_SIZE];
	struct agent_link *agent;
};

/* failure is NULL once the guest is rid of it. */
static void finish(struct withdrawal *withdrawal, const char *failure)
{
	struct daemon *daemon = withdrawal->daemon;
	struct error err;

	if (!failure && db_commit(db_query(daemon->db, &err, "DELETE FROM access WHERE serial = ?",
					   "i", withdrawal->serial),
				  false, &err) < 0)
		failure = err.text;
	if (failure) {
		log_line("sandbox %s: end a revoked key's access: %s", withdrawal->sandbox_id,
			 failure);
		/* To the back of the queue, or it would hold up the sandbox's others for good. */
		db_commit(db_query(daemon->db, &err,
				   "UPDATE access SET is_withdrawn = is_withdrawn + 1 WHERE serial "
				   "= ?",
				   "i", withdrawal->serial),
			  false, &err);
	}
	timer_set(daemon->withdrawals.timer, failure ? RETRY_MS : 0);
	agent_link_close(withdrawal->agent);
	LIST_REMOVE(withdrawal, link);
	free(withdrawal);
}

static void on_frame(void *context, const struct wire_frame *frame)
{
	struct withdrawal *withdrawal = context;
	uint64_t reason = wire_get_number(frame, WIRE_TAG_REASON);

	/* These two mean that the command or the user is gone. */
	if (frame->type == WIRE_ERROR)
		finish(withdrawal,
		       reason == WIRE_FAILED || reason == WIRE_BUSY ? "its agent refused" : NULL);
	else if (withdrawal->kind == ACCESS_SHELL)
		finish(withdrawal, NULL);
	else if (frame->type == WIRE_EXIT)
		finish(withdrawal, wire_get_number(frame, WIRE_TAG_EXIT_CODE) ||
						   wire_get_number(frame, WIRE_TAG_SIGNAL)
					   ? "authorized_keys could not be changed"
					   : NULL);
}

static void on_broken(void *context, const struct error *why)
{
	finish(context, why->text);
}

static void put_signal(struct buffer *frames, const char *command_id, int signal)
{
	size_t frame = wire_begin(frames, WIRE_SIGNAL);

	wire_put_text(frames, WIRE_TAG_ID, command_id);
	wire_put_number(frames, WIRE_TAG_SIGNAL, signal);
	wire_end(frames, frame);
}

static void put_key_removal(struct buffer *frames, const char *subject)
{
	autofree char *copy = xstrdup(subject);
	char *key = copy, id[MACHINE_ID_SIZE];
	const char *user = strsep(&key, " ");
	const char *const argv[] = { "/bin/sh", "-c", remove_ssh_key, "sh", key };
	size_t frame = wire_begin(frames, WIRE_EXEC);

	random_hex(id, MACHINE_ID_DIGITS);
	wire_put_text(frames, WIRE_TAG_ID, id);
	for (size_t i = 0; i < ARRAY_SIZE(argv); i++)
		wire_put_text(frames, WIRE_TAG_ARG, argv[i]);
	wire_put_text(frames, WIRE_TAG_USER, user);
	wire_put_text(frames, WIRE_TAG_CWD, "/");
	wire_put_text(frames, WIRE_TAG_ENV, "PATH=/usr/bin:/bin");
	wire_end(frames, frame);
}

static bool is_under_way(struct daemon *daemon, const char *sandbox_id)
{
	const struct withdrawal *each;

	LIST_FOREACH(each, &daemon->withdrawals.under_way, link)
		if (text_equal(each->sandbox_id, sandbox_id))
			return true;
	return false;
}

static void begin(struct daemon *daemon, sqlite3_stmt *row)
{
	static const struct agent_link_ops ops = { on_frame, .on_broken = on_broken };
	struct withdrawal *withdrawal = xcalloc(1, sizeof(*withdrawal));
	bool is_of_sign_in = sqlite3_column_int(row, 4);
	autobuffer struct buffer frames = { 0 };
	struct error err;

	*withdrawal = (struct withdrawal){ .daemon = daemon,
					   sqlite3_column_int64(row, 0),
					   sqlite3_column_int(row, 1) };
	db_copy_text(withdrawal->sandbox_id, row, 3);
	LIST_INSERT_HEAD(&daemon->withdrawals.under_way, withdrawal, link);
	if (withdrawal->kind == ACCESS_SHELL) {
		/* Signing out is like closing a terminal, which what ran under nohup outlives. */
		put_signal(&frames, db_text(row, 2), is_of_sign_in ? SIGHUP : SIGKILL);
	} else {
		ssh_forward_cut_logins(daemon, withdrawal->sandbox_id);
		put_key_removal(&frames, db_text(row, 2));
	}
	withdrawal->agent =
		agent_link_open(daemon->base, withdrawal->sandbox_id, -1, &ops, withdrawal, &err);
	if (withdrawal->agent)
		agent_link_send(withdrawal->agent, &frames);
	else
		finish(withdrawal, err.text);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	struct error ignored;

	/* An SSH key that a valid key has installed too stays. */
	db_execute(
		daemon->db,
		"DELETE FROM access AS a WHERE is_withdrawn AND EXISTS (SELECT 1 FROM access b "
		"WHERE NOT b.is_withdrawn AND b.holder = a.holder AND b.kind = 3 AND b.subject = "
		"a.subject)",
		&ignored);

	autofinalize sqlite3_stmt *query =
		db_query(daemon->db, &ignored,
			 "SELECT serial, kind, subject, holder, pass_id IS NOT NULL FROM access "
			 "WHERE is_withdrawn AND holder IN (SELECT id FROM sandboxes) ORDER BY "
			 "is_withdrawn, kind",
			 "");

	daemon->withdrawals.are_owed = false;
	while (!daemon->stopping && db_step(query, &ignored) > 0) {
		daemon->withdrawals.are_owed = true;
		if (sandbox_is_ready(daemon, db_text(query, 3)) &&
		    !is_under_way(daemon, db_text(query, 3)))
			begin(daemon, query);
	}
}

void withdrawals_start(struct daemon *daemon)
{
	daemon->withdrawals.timer = evtimer_new(daemon->base, on_due, daemon);
	withdrawals_attend(daemon);
}

void withdrawals_attend(struct daemon *daemon)
{
	timer_set(daemon->withdrawals.timer, 0);
}

void withdrawals_retry(struct daemon *daemon)
{
	if (daemon->withdrawals.are_owed)
		withdrawals_attend(daemon);
}

bool withdrawals_block_ssh(struct daemon *daemon, const char *sandbox_id)
{
	struct error ignored;

	return db_number(
		db_query(daemon->db, &ignored,
			 "SELECT 1 FROM access WHERE holder = ? AND kind = 3 AND is_withdrawn", "t",
			 sandbox_id),
		&ignored);
}
