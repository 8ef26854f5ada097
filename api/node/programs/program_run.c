#include "api/node/programs/program_run.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "api/node/parts.h"
#include "lib/base/printable.h"

#define CHECK_MS 200
#define LINE_MAX_BYTES (2 * MIB)
#define TARGETS 6

/* In the child of a process with threads, so it makes nothing but system calls. */
static void exec_program(const struct program_run *run, int input, int output)
{
	int fds[TARGETS] = { input,	    output,	   STDERR_FILENO,
			     run->files[0], run->files[1], run->files[2] };
	int program = fcntl(run->program_fd, F_DUPFD_CLOEXEC, TARGETS);
	sigset_t none;

	for (int i = 0; i < TARGETS; i++)
		fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, TARGETS);
	for (int i = 0; i < TARGETS; i++)
		if (dup2(fds[i], i) < 0)
			close(i);
	close_range(TARGETS, ~0u, CLOSE_RANGE_CLOEXEC);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	fexecve(program, run->argv, environ);
	_exit(127);
}

pid_t program_spawn(const struct program_run *run, int *output, struct error *err)
{
	autoclose int input = file_in_memory(run->input, strlen(run->input));
	int out[2] = { -1, -1 };
	pid_t pid = input >= 0 && pipe2(out, O_CLOEXEC) == 0 ? fork() : -1;
	autoclose int out_write = out[1];

	*output = out[0];
	if (pid == 0)
		exec_program(run, input, out_write);
	return pid < 0 ? error_set(err, errno, "start %s", *run->argv) : pid;
}

/* It has read a stranger's archive, so what it says is checked like any other input. */
static int take_line(const char *line, size_t len, struct program_watch *watch, json_t **result,
		     struct error *err)
{
	autojson json_t *object = fields_parse(line, len, err);
	const char *progress = json_string_value(json_object_get(object, "progress"));
	const char *error = json_string_value(json_object_get(object, "error"));

	if (progress) {
		free(atomic_exchange(&watch->progress, printable_text(progress)));
		return 0;
	}
	if (json_is_object(json_object_get(object, "result"))) {
		*result = json_incref(json_object_get(object, "result"));
		return 0;
	}

	autofree char *text =
		printable_text(error ?: "a helper said something that makes no sense");

	error_set(err, 0, "%s", text);
	err->code = number_field(object, "errno") == ENOSPC ? ENOSPC : FAULT_INVALID;
	return -1;
}

static json_t *read_result(struct node *node, const struct program_run *run, int output,
			   struct program_watch *watch, struct error *err)
{
	autobuffer struct buffer text = { 0 };
	json_t *result = NULL;

	while (!result) {
		const char *end = memchr(buffer_text(&text), '\n', text.len);

		if (end) {
			if (take_line(text.data, end - text.data, watch, &result, err) < 0)
				return NULL;
			buffer_consume(&text, end - text.data + 1);
			continue;
		}
		if (watch->cancelled || (node && node->is_stopping)) {
			*err = (struct error){ FAULT_UNAVAILABLE, "the work was broken off" };
			return NULL;
		}
		/* Running guests need the last of the space more than an import does. */
		if (run->files[1] >= 0 && storage_require_room(err) < 0)
			return NULL;
		if (wait_for_fd(output, POLLIN, clock_deadline(CHECK_MS)) < 0)
			continue;

		ssize_t len = read(output, buffer_reserve(&text, 64 * KIB), 64 * KIB);

		if (len <= 0 || text.len > LINE_MAX_BYTES) {
			error_set(err, 0, "%s ended without a result; see the daemon's log",
				  *run->argv);
			return NULL;
		}
		buffer_commit(&text, len);
	}
	return result;
}

json_t *program_run(struct node *node, const struct program_run *run, struct program_watch *watch,
		    struct error *err)
{
	autoclose int output = -1;
	pid_t pid = program_spawn(run, &output, err);

	if (pid < 0)
		return NULL;

	json_t *result = read_result(node, run, output, watch, err);

	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return result;
}
