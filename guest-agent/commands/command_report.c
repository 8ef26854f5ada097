#include "guest-agent/commands/command_report.h"

#include <string.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"

#define EXIT_TIMED_OUT 124

void command_report_exit(const struct command *command, struct buffer *out)
{
	int signal = WIFSIGNALED(command->wait_status) ? WTERMSIG(command->wait_status) : 0;
	int code = signal ? 128 + signal : WEXITSTATUS(command->wait_status);

	wire_put_number(out, WIRE_TAG_EXIT_CODE, command->timed_out ? EXIT_TIMED_OUT : code);
	wire_put_number(out, WIRE_TAG_SIGNAL, signal);
	wire_put_number(out, WIRE_TAG_TIMED_OUT, command->timed_out);
	if (command->memory_limit)
		wire_put_number(out, WIRE_TAG_MEMORY_LIMIT, command->memory_limit);
}

void command_report(const struct command *command, struct buffer *out)
{
	const struct buffer *args = &command->shown_args;
	size_t frame = wire_begin(out, WIRE_ITEM);

	wire_put_text(out, WIRE_TAG_ID, command->id);
	for (size_t at = 0; at < args->len; at += strlen(args->data + at) + 1)
		wire_put_text(out, WIRE_TAG_ARG, args->data + at);
	buffer_append(out, buffer_text(&command->shown_settings), command->shown_settings.len);
	wire_put_number(out, WIRE_TAG_TIME_NS, command->started_ns);
	wire_put_number(out, WIRE_TAG_TERMINAL, command->has_terminal);
	wire_put_number(out, WIRE_TAG_STDIN, command->input_fd >= 0 && !command->input_ends);
	wire_put_number(out, WIRE_TAG_STDOUT_OFFSET, command->outputs[STREAM_OUT].end);
	wire_put_number(out, WIRE_TAG_STDERR_OFFSET, command->outputs[STREAM_ERR].end);
	if (command->pid)
		wire_put_number(out, WIRE_TAG_PID, workload_pid(command->workload, command->pid));
	else
		command_report_exit(command, out);
	wire_end(out, frame);
}

struct listed {
	const struct command *command;
};

static int by_number(const void *a, const void *b)
{
	const struct listed *first = a, *second = b;

	return first->command->number < second->command->number ? -1 : 1;
}

void commands_report(const struct commands *commands, struct buffer *out)
{
	autobuffer struct buffer list = { 0 };
	struct listed listed;

	TAILQ_FOREACH(listed.command, &commands->all, link)
		if (*listed.command->id)
			buffer_append(&list, &listed, sizeof(listed));
	if (!list.len)
		return;
	qsort(list.data, list.len / sizeof(listed), sizeof(listed), by_number);
	for (size_t at = 0; at < list.len; at += sizeof(listed))
		command_report(((struct listed *)(list.data + at))->command, out);
}
