/*
 * The main thread follows the command's events; one more sends it standard input and another our
 * signals, so that none of the three can hold up the others.
 */
#include "tools/cli/commands/sandbox/follow.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/io/terminal.h"

/* How long a command gets to end after an interrupt, before it is killed. */
#define GRACE_SECONDS 3

/* Static, because the other threads use it until the process ends. */
static struct {
	struct client client;
	struct follow_options options;
	char *sandbox_id, *command_id;
	sigset_t handled;
	bool reads_keys;
	struct escape_filter escape;
	pthread_mutex_t writing; /* held from a write until its offset is noted */
	atomic_uint_least64_t next_offsets[2];
	int exit_status;
} session = { .writing = PTHREAD_MUTEX_INITIALIZER, .exit_status = -1 };

static char *command_path(const char *action)
{
	return xasprintf("/v1/sandboxes/%s/commands/%s/%s", session.sandbox_id, session.command_id,
			 action);
}

static void post(const char *action, json_t *body)
{
	autofree char *path = command_path(action);
	struct call call = { "POST", path, body, .timeout_seconds = 30 };
	struct error ignored;

	client_call(&session.client, &call, &ignored);
	json_decref(call.answer);
	json_decref(body);
}

static void send_signal(int signal)
{
	post("signal", json_pack("{si}", "signal", signal));
}

static char *how_to_go_on(void)
{
	return xasprintf("sbx attach %s %s --stdout-offset %" PRIu64 " --stderr-offset %" PRIu64,
			 session.sandbox_id, session.command_id, (uint64_t)session.next_offsets[0],
			 (uint64_t)session.next_offsets[1]);
}

static _Noreturn void leave(int status)
{
	terminal_restore();
	_exit(status);
}

static _Noreturn void disconnect(int status)
{
	/* If our own reader has stalled, going on from there repeats some bytes and loses none. */
	pthread_mutex_timedlock(&session.writing, &(struct timespec){ .tv_sec = time(NULL) + 2 });
	terminal_restore();
	if (!session.options.owns_sandbox)
		log_line("the command goes on; to follow it again: %s", how_to_go_on());
	_exit(status);
}

static void *forward_signals(void *unused)
{
	int signal;

	while (sigwait(&session.handled, &signal) == 0 && signal == SIGWINCH)
		post("resize", terminal_size());
	if (session.options.only_watches)
		disconnect(128 + signal);
	send_signal(signal);
	sigdelset(&session.handled, SIGWINCH);
	sigtimedwait(&session.handled, NULL, &(struct timespec){ .tv_sec = GRACE_SECONDS });
	send_signal(SIGKILL);
	leave(128 + signal);
}

/* Input that cannot be read counts as ended, as for a job in the background. */
static ssize_t read_stdin(void *context, char *data, size_t size, struct error *err)
{
	autobuffer struct buffer keys = { 0 };

	while (!keys.len) {
		/* The filter may add a key that it held back. */
		ssize_t len = client_read(STDIN_FILENO, data, size - 1);

		/* Our terminal has hung up. That is for SIGHUP to tell, and is no typed Ctrl-D. */
		while (len <= 0 && session.reads_keys)
			pause();
		if (len <= 0 || !session.reads_keys)
			return MAX(len, 0);
		if (!terminal_filter_keys(&session.escape, data, len, &keys))
			disconnect(0);
	}
	memcpy(data, keys.data, keys.len);
	return keys.len;
}

static void *forward_stdin(void *unused)
{
	autofree char *path = command_path("stdin");
	struct call call = { "POST", path, .read_body = read_stdin };
	struct error err;

	/* These two say that the command has stopped reading, which is its right. */
	if (client_call(&session.client, &call, &err) == 0 || call.status == 404 ||
	    call.status == 409)
		return NULL;
	/* Its end can break the upload too. If that is not why, it must not wait for ever. */
	sleep(GRACE_SECONDS);
	terminal_restore();
	log_line("send standard input: %s", err.text);
	if (!session.options.only_watches)
		send_signal(SIGKILL);
	leave(EXIT_OWN_FAILURE);
}

static void take_over_signals(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction before;

	sigemptyset(&session.handled);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) /* but not those that nohup ignores */
		if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaddset(&session.handled, signals[i]);
	if (session.options.has_terminal)
		sigaddset(&session.handled, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &session.handled, NULL);
	signal(SIGTTIN, SIG_IGN);
}

static int on_started(json_t *event, struct error *err)
{
	const struct follow_options *options = &session.options;
	pthread_t thread;

	session.sandbox_id = xstrdup(text_field(event, "sandboxId"));
	session.command_id = xstrdup(text_field(event, "commandId"));
	take_over_signals();
	session.reads_keys = options->has_terminal && options->sends_stdin && terminal_make_raw();
	/* The size may have changed during a boot, or be that of whoever was attached before. */
	if (session.reads_keys)
		post("resize", terminal_size());

	int code = pthread_create(&thread, NULL, forward_signals, NULL);

	if (!code && options->sends_stdin)
		code = pthread_create(&thread, NULL, forward_stdin, NULL);
	return code ? error_set(err, code, "start a thread") : 0;
}

static int on_output(json_t *event, int fd, struct error *err)
{
	uint64_t offset = number_field(event, "offset");
	const char *text = text_field(event, "data");
	autobuffer struct buffer bytes = { 0 };

	if (offset != session.next_offsets[fd - 1] || !base64_decode(&bytes, text, strlen(text)))
		return error_set(err, 0, "part of the command's output was lost");
	pthread_mutex_lock(&session.writing);

	int code = write_full(fd, bytes.data, bytes.len) < 0 ? errno : 0;

	session.next_offsets[fd - 1] += code ? 0 : bytes.len;
	pthread_mutex_unlock(&session.writing);
	if (!code)
		return 0;
	if (!session.options.only_watches)
		send_signal(code == EPIPE ? SIGPIPE : SIGKILL);
	if (code == EPIPE) /* as in "sbx run -- yes | head" */
		leave(128 + SIGPIPE);
	return error_set(err, code, "write the command's output");
}

static void on_gap(json_t *event)
{
	const char *stream = text_field(event, "stream");

	log_line("%lld bytes of %s are missing from offset %lld: only the last 1 MiB is kept%s",
		 number_field(event, "length"), stream, number_field(event, "offset"),
		 session.reads_keys ? "\r" : "");
	session.next_offsets[text_equal(stream, "stderr")] += number_field(event, "length");
}

static int on_event(void *context, json_t *event, struct error *err)
{
	const char *type = text_field(event, "type");

	if (text_equal(type, "started"))
		return on_started(event, err);
	if (text_equal(type, "stdout"))
		return on_output(event, STDOUT_FILENO, err);
	if (text_equal(type, "stderr"))
		return on_output(event, STDERR_FILENO, err);
	/* A reader that was there from the start is never left behind, so for it a gap is a loss.
	 */
	if (text_equal(type, "gap") && session.options.only_watches)
		on_gap(event);
	if (text_equal(type, "exit"))
		session.exit_status = number_field(event, "exitCode");
	return 0;
}

bool follow_has_stdin(void)
{
	struct stat input, null;

	return fstat(STDIN_FILENO, &input) < 0 || stat("/dev/null", &null) < 0 ||
	       !S_ISCHR(input.st_mode) || input.st_rdev != null.st_rdev;
}

int follow_command(const struct client *client, struct call *call,
		   const struct follow_options *options, struct error *err)
{
	session.client = *client;
	session.options = *options;
	session.next_offsets[0] = options->offsets[0];
	session.next_offsets[1] = options->offsets[1];
	call->on_event = on_event;
	if (client_call(client, call, err) == 0)
		error_set(err, 0, "the daemon's answer ended before the command did");
	terminal_restore();
	if (session.exit_status < 0 && session.command_id && !options->owns_sandbox) {
		autofree char *advice = how_to_go_on();

		error_remedy(err, "if the sandbox still runs: %s", advice);
	}
	return session.exit_status;
}
