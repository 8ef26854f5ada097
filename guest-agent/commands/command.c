#include "guest-agent/commands/command.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "guest-agent/commands/spawn.h"
#include "guest-agent/commands/terminal.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define SHOWN_SETTINGS_MAX (4 * KIB)
#define TIMEOUT_MS_MAX (UINT64_C(1) << 40)

void commands_init(struct commands *commands, const struct workload *workload)
{
	*commands = (struct commands){ .workload = workload };
	TAILQ_INIT(&commands->all);
}

struct command *commands_find(struct commands *commands, const char *id)
{
	struct command *command;
	uint64_t pid = 0;

	text_to_number(text_after(id, WIRE_ID_OF_PID) ?: "", INT_MAX, &pid);
	TAILQ_FOREACH(command, &commands->all, link)
		if ((*id && text_equal(command->id, id)) ||
		    (pid && command->pid &&
		     workload_pid(commands->workload, command->pid) == (pid_t)pid))
			return command;
	return NULL;
}

/* Our end is non-blocking; the command's is not. */
static int make_pipe(int *ours, int *theirs, bool we_read)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	*ours = ends[!we_read];
	*theirs = ends[we_read];
	return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int make_terminal(struct command *command, const struct wire_frame *exec)
{
	int *ours = &command->outputs[STREAM_OUT].fd;

	if (terminal_open(ours, &command->terminal_fd) < 0 ||
	    terminal_resize(command->terminal_fd, exec) < 0)
		return -1;
	command->input_fd = fcntl(*ours, F_DUPFD_CLOEXEC, 0);
	return command->input_fd;
}

static int launch(struct command *command, const struct wire_frame *exec,
		  const struct wire_frame *defaults)
{
	autoclose int in = -1, out = -1, err = -1, cgroup = -1;

	if (mkdirat(command->workload->cgroup_fd, command->cgroup, 0755) < 0 ||
	    (cgroup = openat(command->workload->cgroup_fd, command->cgroup, O_PATH | O_CLOEXEC)) <
		    0)
		return -1;
	if (command->has_terminal) {
		if (make_terminal(command, exec) < 0)
			return -1;
	} else if (make_pipe(&command->input_fd, &in, false) < 0 ||
		   make_pipe(&command->outputs[STREAM_OUT].fd, &out, true) < 0 ||
		   make_pipe(&command->outputs[STREAM_ERR].fd, &err, true) < 0) {
		return -1;
	}

	struct spawn spawn = { exec, defaults, { in, out, err }, cgroup };

	for (size_t i = 0; command->has_terminal && i < ARRAY_SIZE(spawn.stdio); i++)
		spawn.stdio[i] = command->terminal_fd;
	command->pid = spawn_process(&spawn);
	return command->pid;
}

static void keep_shown_args(struct buffer *shown, const struct wire_frame *exec)
{
	struct wire_field arg;

	for (size_t cursor = 0;
	     shown->len < WIRE_SHOWN_ARGS_MAX && wire_next(exec, WIRE_TAG_ARG, &cursor, &arg);) {
		buffer_append(shown, arg.data, MIN(arg.len, WIRE_SHOWN_ARGS_MAX - 1 - shown->len));
		buffer_append(shown, "", 1);
	}
}

static void keep_shown_settings(struct buffer *shown, const struct wire_frame *exec)
{
	static const enum wire_tag tags[] = { WIRE_TAG_CWD, WIRE_TAG_ENV };
	struct wire_field field;

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
		for (size_t cursor = 0; wire_next(exec, tags[i], &cursor, &field);)
			if (shown->len + field.len <= SHOWN_SETTINGS_MAX)
				wire_put(shown, tags[i], field.data, field.len);
}

static void close_input(struct command *command)
{
	close_fd(&command->input_fd);
	buffer_free(&command->input);
}

struct command *commands_start(struct commands *commands, const char *id,
			       const struct wire_frame *exec, const struct wire_frame *defaults,
			       struct error *err)
{
	uint64_t timeout_ms = wire_get_number(exec, WIRE_TAG_TIMEOUT_MS);
	struct wire_field input = wire_get(exec, WIRE_TAG_DATA);

	if (commands->running == COMMANDS_RUNNING_MAX) {
		error_set(err, 0,
			  "the sandbox has reached its limit of %d running commands; wait for one, "
			  "or end one with a signal",
			  COMMANDS_RUNNING_MAX);
		err->code = EAGAIN;
		return NULL;
	}
	if (spawn_check(exec, defaults, err) < 0)
		return NULL;

	struct command *command = xcalloc(1, sizeof(*command));

	command->input_fd = command->outputs[STREAM_OUT].fd = command->outputs[STREAM_ERR].fd = -1;
	command->terminal_fd = -1;
	command->workload = commands->workload;
	command->has_terminal = exec->type == WIRE_EXEC_TERMINAL;
	command->memory_kills = room_memory_kills(&commands->workload->room);
	command->number = ++commands->started;
	snprintf(command->cgroup, sizeof(command->cgroup), "%" PRIu64, command->number);
	TAILQ_INSERT_HEAD(&commands->all, command, link);
	if (launch(command, exec, defaults) < 0) {
		/* With no id and no process, it is tidied away like any other. */
		room_explain(&commands->workload->room, errno, err);
		command->pid = 0;
		close_input(command);
		close_fd(&command->terminal_fd);
		return NULL;
	}
	commands->running++;
	snprintf(command->id, sizeof(command->id), "%s", id);
	command->deadline_ns = timeout_ms ? clock_deadline(MIN(timeout_ms, TIMEOUT_MS_MAX)) : 0;
	command->started_ns = clock_wall_ns();
	keep_shown_args(&command->shown_args, exec);
	if (wire_get_number(exec, WIRE_TAG_AS_E2B))
		keep_shown_settings(&command->shown_settings, exec);
	command_add_input(command, input, !wire_get_number(exec, WIRE_TAG_STDIN));
	return command;
}

void command_add_input(struct command *command, struct wire_field data, bool ends)
{
	buffer_append(&command->input, data.data, data.len);
	if (data.len)
		command->input_is_mid_line = data.data[data.len - 1] != '\n';
	if (ends && command->has_terminal)
		terminal_type_end(command->terminal_fd, command->input_is_mid_line,
				  &command->input);
	command->input_ends = ends;
	command_write_input(command);
}

void command_write_input(struct command *command)
{
	if (command->input.len) {
		ssize_t len = write(command->input_fd, command->input.data, command->input.len);

		if (len < 0 && errno != EAGAIN)
			close_input(command);
		else if (len > 0)
			buffer_consume(&command->input, len);
	}
	if (!command->input.len && command->input_ends)
		close_input(command);
}

static void keep(struct output *output, const char *data, size_t len)
{
	buffer_append(&output->kept, data, len);
	output->end += len;
	if (output->kept.len > OUTPUT_KEPT_MAX && !output->held_back)
		buffer_consume(&output->kept, output->kept.len - OUTPUT_KEPT_MAX);
}

static size_t read_some(struct command *command, struct output *output, size_t limit)
{
	static char data[64 * KIB];
	ssize_t len = read(output->fd, data, MIN(limit, sizeof(data)));

	if (len == 0 || (len < 0 && errno != EAGAIN))
		close_fd(&output->fd);
	/* After the exit it comes from a background child, which is only kept from blocking. */
	if (len > 0 && command->pid)
		keep(output, data, len);
	return MAX(len, 0);
}

void command_read_output(struct command *command, struct output *output)
{
	read_some(command, output, SIZE_MAX);
}

/* The status alone would not tell this from any other kill. */
static void tell_of_memory_kill(struct command *command)
{
	command->memory_limit = room_memory_limit(&command->workload->room);

	autofree char *line = xasprintf(
		"sbx: killed, as the sandbox ran out of memory, of which commands have %" PRIu64
		" MiB; end other commands, remove files "
		"from /dev/shm and /run, or use a sandbox with more memory%s",
		command->memory_limit / MIB, command->has_terminal ? "\r\n" : "\n");

	keep(&command->outputs[command->has_terminal ? STREAM_OUT : STREAM_ERR], line,
	     strlen(line));
}

/* A shell passes the kill of its child on as a status. */
static bool tells_of_kill(int wait_status)
{
	return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL
					: WEXITSTATUS(wait_status) == 128 + SIGKILL;
}

/* All that the command wrote is in the pipes by now, whoever else still holds them. */
static void finish(struct command *command, int wait_status)
{
	for (struct output *output = command->outputs; output < command->outputs + STREAMS;
	     output++) {
		int waiting = 0;

		/* A terminal counts only what has reached the last of its buffers. */
		if (command->has_terminal && output->fd >= 0)
			waiting = TERMINAL_BUFFERED_MAX;
		else
			ioctl(output->fd, FIONREAD, &waiting);
		output->held_back = command->readers; /* a pipe can be made larger than we keep */
		for (size_t len = 1; waiting > 0 && len; waiting -= len)
			len = read_some(command, output, waiting);
	}
	if (tells_of_kill(wait_status) && !command->was_killed &&
	    room_memory_kills(&command->workload->room) > command->memory_kills)
		tell_of_memory_kill(command);
	close_input(command);
	close_fd(&command->terminal_fd);
	command->pid = 0;
	command->deadline_ns = 0;
	command->wait_status = wait_status;
	buffer_free(&command->shown_settings);
}

void commands_child_exited(struct commands *commands, pid_t pid, int wait_status)
{
	struct command *command;

	commands->reaped = true;
	TAILQ_FOREACH(command, &commands->all, link)
		if (command->pid == pid)
			break;
	if (!command)
		return;
	finish(command, wait_status);
	commands->running--;
	/* However long ago it started, it is now the last to be forgotten. */
	TAILQ_REMOVE(&commands->all, command, link);
	TAILQ_INSERT_HEAD(&commands->all, command, link);
}

void command_signal(struct command *command, int signal)
{
	command->was_killed |= signal == SIGKILL;
	if (signal == SIGKILL && *command->cgroup) {
		autofree char *path = xasprintf("%s/cgroup.kill", command->cgroup);

		write_text_at(command->workload->cgroup_fd, path, "1");
	}
	/* Its process group; or itself, in the moment before it has one. */
	if (command->pid && kill(-command->pid, signal) < 0)
		kill(command->pid, signal);
}

static void forget(struct command *command)
{
	command->id[0] = '\0';
	buffer_free(&command->shown_args);
	for (unsigned i = 0; i < STREAMS; i++)
		buffer_free(&command->outputs[i].kept);
}

static bool is_unused(const struct command *command)
{
	return !*command->id && !*command->cgroup && command->outputs[STREAM_OUT].fd < 0 &&
	       command->outputs[STREAM_ERR].fd < 0;
}

uint64_t commands_tidy(struct commands *commands)
{
	uint64_t next_deadline = UINT64_MAX;
	struct tally {
		uint64_t count, bytes;
	} read = { 0 }, unread = { 0 };

	for (struct command *next, *command = TAILQ_FIRST(&commands->all); command;
	     command = next) {
		next = TAILQ_NEXT(command, link);
		if (command->deadline_ns && command->deadline_ns <= clock_now_ns()) {
			command->deadline_ns = 0;
			command->timed_out = true;
			command_signal(command, SIGKILL);
		}
		if (command->deadline_ns)
			next_deadline = MIN(next_deadline, command->deadline_ns);
		for (unsigned i = 0; commands->keeps_nothing && !command->readers && i < STREAMS;
		     i++)
			buffer_free(&command->outputs[i].kept);
		if (command->pid || command->readers)
			continue;

		struct tally *kept = command->exit_was_read ? &read : &unread;

		kept->bytes += command->outputs[STREAM_OUT].kept.len +
			       command->outputs[STREAM_ERR].kept.len;
		if (++kept->count > FINISHED_KEPT_MAX || kept->bytes > FINISHED_OUTPUT_MAX ||
		    commands->keeps_nothing)
			forget(command);
		/* It is busy for as long as a background child lives. */
		if (*command->cgroup && (commands->reaped || !command->cgroup_was_busy)) {
			command->cgroup_was_busy = unlinkat(commands->workload->cgroup_fd,
							    command->cgroup, AT_REMOVEDIR) < 0 &&
						   errno == EBUSY;
			if (!command->cgroup_was_busy)
				command->cgroup[0] = '\0';
		}
		if (is_unused(command)) {
			TAILQ_REMOVE(&commands->all, command, link);
			free(command);
		}
	}
	commands->reaped = false;
	return next_deadline;
}
