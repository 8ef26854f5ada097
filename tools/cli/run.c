/*
 * run and exec. The main thread follows the command's events; one more sends it standard input and
 * another our signals, so that none of the three can hold up the others.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/log.h"
#include "lib/text.h"
#include "tools/cli/client.h"
#include "tools/cli/commands.h"

#define EXIT_OWN_FAILURE 125
/* How long a command gets to end after an interrupt, before it is killed. */
#define GRACE_SECONDS 3

/* Static, because the other threads use it until the process ends. */
static struct {
	struct client client;
	char *command_path;
	bool sends_stdin;
	sigset_t forwarded;
	uint64_t next_offsets[2];
	int exit_status;
} session = { .exit_status = -1 };

static void send_signal(int signal)
{
	autofree char *path = xasprintf("%s/signal", session.command_path);
	autojson json_t *body = json_pack("{si}", "signal", signal);
	struct call call = { "POST", path, body, .timeout_seconds = 30 };
	struct error ignored;

	client_call(&session.client, &call, &ignored);
}

static void *forward_signals(void *unused)
{
	int signal;

	sigwait(&session.forwarded, &signal);
	send_signal(signal);
	sigtimedwait(&session.forwarded, NULL, &(struct timespec){ .tv_sec = GRACE_SECONDS });
	send_signal(SIGKILL);
	_exit(128 + signal);
}

static void *forward_stdin(void *unused)
{
	autofree char *path = xasprintf("%s/stdin", session.command_path);
	struct call call = { "POST", path, .upload_fd = &(int){ STDIN_FILENO } };
	struct error err;

	/* These two say that the command has stopped reading, which is its right. */
	if (client_call(&session.client, &call, &err) == 0 || call.status == 404 ||
	    call.status == 409)
		return NULL;
	/* Its end can break the upload too. If that is not why, it must not wait for ever. */
	sleep(GRACE_SECONDS);
	log_line("send standard input: %s", err.text);
	send_signal(SIGKILL);
	_exit(EXIT_OWN_FAILURE);
}

static int on_started(json_t *event, struct error *err)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction before;
	pthread_t thread;

	session.command_path =
		xasprintf("/v1/sandboxes/%s/commands/%s", text_field(event, "sandboxId"),
			  text_field(event, "commandId"));
	sigemptyset(&session.forwarded);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) /* but not those that nohup ignores */
		if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaddset(&session.forwarded, signals[i]);
	pthread_sigmask(SIG_BLOCK, &session.forwarded, NULL);
	signal(SIGTTIN, SIG_IGN);

	int code = pthread_create(&thread, NULL, forward_signals, NULL);

	if (!code && session.sends_stdin)
		code = pthread_create(&thread, NULL, forward_stdin, NULL);
	return code ? error_set(err, code, "start a thread") : 0;
}

static int on_output(json_t *event, int fd, struct error *err)
{
	uint64_t offset = json_integer_value(json_object_get(event, "offset"));
	uint64_t *expected = &session.next_offsets[fd - 1];
	const char *text = text_field(event, "data");
	autobuffer struct buffer bytes = { 0 };

	if (offset != *expected || !base64_decode(&bytes, text, strlen(text)))
		return error_set(err, 0, "part of the command's output was lost");
	*expected += bytes.len;
	if (write_full(fd, bytes.data, bytes.len) == 0)
		return 0;

	int code = errno;

	send_signal(code == EPIPE ? SIGPIPE : SIGKILL);
	if (code == EPIPE) /* as in "sbx run -- yes | head" */
		_exit(128 + SIGPIPE);
	return error_set(err, code, "write the command's output");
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
	if (text_equal(type, "exit"))
		session.exit_status = json_integer_value(json_object_get(event, "exitCode"));
	return 0;
}

static json_t *argument_to_json(const char *argument)
{
	autobuffer struct buffer encoded = { 0 };
	json_t *text = json_string(argument);

	if (text)
		return text;
	base64_encode(&encoded, argument, strlen(argument));
	return json_pack("{ss}", "base64", encoded.data);
}

static bool stdin_is_null(void)
{
	struct stat input, null;

	return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
	       S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
}

static int follow(const char *path, json_t *command, char **argv, struct error *err)
{
	struct call call = { "POST", path, command, .on_event = on_event };
	json_t *arguments = json_array();

	for (; *argv; argv++)
		json_array_append_new(arguments, argument_to_json(*argv));
	session.sends_stdin = !stdin_is_null();
	json_object_set_new(command, "argv", arguments);
	json_object_set_new(command, "openStdin", json_boolean(session.sends_stdin));
	if (client_connect(&session.client, err) < 0)
		return -1;
	if (client_call(&session.client, &call, err) == 0)
		error_set(err, 0, "the daemon's answer ended before the command did");
	return session.exit_status;
}

int command_run(struct args *args, struct error *err)
{
	json_object_set(args->sandbox, "env", args->env);
	json_object_set(args->command, "sandbox", args->sandbox);
	return follow("/v1/run", args->command, args->operands, err);
}

int command_exec(struct args *args, struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/exec", err);

	json_object_set(args->command, "env", args->env);
	return path ? follow(path, args->command, args->operands + 1, err) : -1;
}
