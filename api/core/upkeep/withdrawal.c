#include "api/core/upkeep/withdrawal.h"

#include <signal.h>

#include "api/core/lifecycle/sandbox.h"
#include "api/node/node.h"
#include "api/store/access_rows.h"
#include "api/store/archive_rows.h"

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
	struct core *core;
	int64_t serial;
	enum access_kind kind;
	char sandbox_id[MACHINE_ID_SIZE];
	struct agent_link *agent;
};

static LIST_HEAD(, withdrawal) under_way;

/* failure is NULL once the guest is rid of it. */
static void finish(struct withdrawal *withdrawal, const char *failure)
{
	struct core *core = withdrawal->core;
	struct error err;

	/* A copy from an earlier upload would have it again. */
	if (!failure && (archive_rows_forget(core->store, withdrawal->sandbox_id, &err) < 0 ||
			 access_rows_delete(core->store, withdrawal->serial, &err) < 0))
		failure = err.text;
	if (failure) {
		log_line("sandbox %s: end a revoked key's access: %s", withdrawal->sandbox_id,
			 failure);
		access_rows_put_last(core->store, withdrawal->serial);
	}
	core_wake_within(core, CHORE_WITHDRAWALS, failure ? RETRY_MS : 0);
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

static bool is_under_way(const char *sandbox_id)
{
	const struct withdrawal *each;

	LIST_FOREACH(each, &under_way, link)
		if (text_equal(each->sandbox_id, sandbox_id))
			return true;
	return false;
}

static void begin(struct core *core, const json_t *record)
{
	static const struct agent_link_ops ops = { on_frame, .on_broken = on_broken };
	struct withdrawal *withdrawal = xcalloc(1, sizeof(*withdrawal));
	const char *subject = text_field(record, "subject");
	autobuffer struct buffer frames = { 0 };
	struct error err;

	*withdrawal = (struct withdrawal){ .core = core,
					   number_field(record, "number"),
					   number_field(record, "kind") };
	copy_text(withdrawal->sandbox_id, text_field(record, "holder"));
	LIST_INSERT_HEAD(&under_way, withdrawal, link);
	if (withdrawal->kind == ACCESS_SHELL) {
		/* Signing out is like closing a terminal, which what ran under nohup outlives. */
		put_signal(&frames, subject,
			   flag_or(record, "isOfSignIn", false) ? SIGHUP : SIGKILL);
	} else {
		core->ways->cut_logins(withdrawal->sandbox_id);
		put_key_removal(&frames, subject);
	}
	withdrawal->agent = agent_link_open(withdrawal->sandbox_id, -1, &ops, withdrawal, &err);
	if (withdrawal->agent)
		agent_link_send(withdrawal->agent, &frames);
	else
		finish(withdrawal, err.text);
}

void withdrawals_begin(struct core *core)
{
	struct error ignored;
	autojson json_t *records = access_rows_to_withdraw(core->store, &ignored);
	json_t *record;
	size_t i;

	core->owes_withdrawals = json_array_size(records);
	json_array_foreach(records, i, record)
		if (sandbox_is_ready(core, text_field(record, "holder")) &&
		    !is_under_way(text_field(record, "holder")))
			begin(core, record);
}
