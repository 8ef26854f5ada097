#include "guest-agent/session.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "guest-agent/boot/fragments.h"
#include "guest-agent/boot/volumes.h"
#include "guest-agent/commands/activity.h"
#include "guest-agent/commands/command_report.h"
#include "guest-agent/commands/interpreter.h"
#include "guest-agent/commands/terminal.h"
#include "guest-agent/start.h"
#include "guest-agent/tasks.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#define RECEIVE_SIZE (64 * KIB)
/* Well below what is kept, so that bytes lost with a connection can be asked for again. */
#define UNSENT_MAX (128 * KIB)

void session_open(struct agent *agent, int fd)
{
	struct session *session = xcalloc(1, sizeof(*session));

	session->fd = fd;
	LIST_INSERT_HEAD(&agent->sessions, session, link);
}

static void detach(struct session *session)
{
	if (session->attached)
		session->attached->readers--;
	session->attached = NULL;
}

void session_close(struct session *session)
{
	/* It may be stuck in a file, where it would never see that the host has gone. */
	if (session->worker)
		kill(session->worker, SIGKILL);
	detach(session);
	LIST_REMOVE(session, link);
	close_fd(&session->fd);
	buffer_free(&session->received);
	buffer_free(&session->sending);
	free(session);
}

void sessions_child_exited(struct agent *agent, pid_t pid)
{
	struct session *session;

	if (pid == agent->preloader) {
		agent->preloader = 0;
		fragments_set_aside();
	}
	LIST_FOREACH(session, &agent->sessions, link) {
		if (session->worker == pid) {
			session->worker = 0;
			session_close(session);
			return;
		}
	}
}

static void reply_ok(struct session *session)
{
	size_t frame = wire_begin(&session->sending, WIRE_OK);

	wire_put_text(&session->sending, WIRE_TAG_MESSAGE, SANDBOXER_VERSION);
	wire_end(&session->sending, frame);
}

/* Later requests may have counted on this one, so an error ends the session. */
static void reply_error(struct session *session, enum wire_reason reason, const char *message)
{
	size_t frame = wire_begin(&session->sending, WIRE_ERROR);

	wire_put_number(&session->sending, WIRE_TAG_REASON, reason);
	wire_put_text(&session->sending, WIRE_TAG_MESSAGE, message);
	wire_end(&session->sending, frame);
	session->failed = true;
	detach(session);
}

static void attach(struct session *session, struct command *command, const struct wire_frame *frame)
{
	uint64_t out = wire_get_number(frame, WIRE_TAG_STDOUT_OFFSET);
	uint64_t err = wire_get_number(frame, WIRE_TAG_STDERR_OFFSET);

	if (out > command->outputs[STREAM_OUT].end || err > command->outputs[STREAM_ERR].end) {
		reply_error(session, WIRE_INVALID,
			    "the offset is past what the command has written");
		return;
	}
	detach(session);
	session->attached = command;
	session->offsets[STREAM_OUT] = out;
	session->offsets[STREAM_ERR] = err;
	command->readers++;

	size_t answer = wire_begin(&session->sending, WIRE_OK);

	wire_put_text(&session->sending, WIRE_TAG_MESSAGE, SANDBOXER_VERSION);
	if (command->pid)
		wire_put_number(&session->sending, WIRE_TAG_PID,
				workload_pid(command->workload, command->pid));
	wire_end(&session->sending, answer);
}

static void on_exec(struct agent *agent, struct session *session, const struct wire_frame *frame,
		    const char *id)
{
	struct wire_frame defaults = identity_defaults(&agent->identity);
	struct command *command;
	struct error err;

	if (!agent->identity.applied)
		reply_error(session, WIRE_CONFLICT, "no command runs before the start message");
	else if (!text_is_name(id, WIRE_ID_MAX, "-_") || !wire_get(frame, WIRE_TAG_ARG).data)
		reply_error(session, WIRE_INVALID, "a command needs an id and arguments");
	else if (commands_find(&agent->commands, id))
		reply_error(session, WIRE_CONFLICT, "a command with this id exists already");
	else if (!(command = commands_start(&agent->commands, id, frame, &defaults, &err)))
		reply_error(session,
			    err.code == EAGAIN ? WIRE_BUSY
			    : err.code	       ? WIRE_FAILED
					       : WIRE_INVALID,
			    err.text);
	else if (wire_get_number(frame, WIRE_TAG_DETACH))
		reply_ok(session);
	else
		attach(session, command, frame);
}

static void on_input(struct session *session, struct command *command,
		     const struct wire_frame *frame)
{
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);

	if (command->input_fd < 0 || command->input_ends) {
		reply_error(session, WIRE_CONFLICT, "the command's standard input is closed");
		return;
	}
	session->stalled = command->input.len;
	if (session->stalled)
		return;
	command_add_input(command, data, wire_get_number(frame, WIRE_TAG_END));
	if (wire_get(frame, WIRE_TAG_END).data)
		reply_ok(session);
}

static void on_signal(struct session *session, struct command *command,
		      const struct wire_frame *frame)
{
	uint64_t number = wire_get_number(frame, WIRE_TAG_SIGNAL);

	if (!number || number >= NSIG) {
		reply_error(session, WIRE_INVALID, "there is no signal of that number");
		return;
	}
	command_signal(command, number);
	reply_ok(session);
}

static void on_resize(struct session *session, struct command *command,
		      const struct wire_frame *frame)
{
	if (terminal_resize(command->terminal_fd, frame) < 0)
		reply_error(session, WIRE_CONFLICT, "the command has no terminal, or has ended");
	else
		reply_ok(session);
}

static void on_command_request(struct agent *agent, struct session *session,
			       const struct wire_frame *frame)
{
	autofree char *id = wire_get_text(frame, WIRE_TAG_ID);
	struct command *command = commands_find(&agent->commands, id ?: "");

	if (frame->type == WIRE_EXEC || frame->type == WIRE_EXEC_TERMINAL)
		on_exec(agent, session, frame, id ?: "");
	else if (!command)
		reply_error(session, WIRE_NOT_FOUND,
			    "there is no such command, or it ended long ago");
	else if (frame->type == WIRE_ATTACH)
		attach(session, command, frame);
	else if (frame->type == WIRE_INPUT)
		on_input(session, command, frame);
	else if (frame->type == WIRE_RESIZE)
		on_resize(session, command, frame);
	else if (frame->type == WIRE_SIGNAL)
		on_signal(session, command, frame);
	else {
		command_report(command, &session->sending);
		reply_ok(session);
	}
}

static unsigned count_workers(struct agent *agent)
{
	struct session *session;
	unsigned count = 0;

	LIST_FOREACH(session, &agent->sessions, link)
		count += session->worker != 0;
	return count;
}

static void hand_to_worker(struct agent *agent, struct session *session, enum wire_type type)
{
	struct wire_frame defaults = identity_defaults(&agent->identity);
	struct error err;
	pid_t pid;

	if (!agent->identity.applied && type != WIRE_SYNC && type != WIRE_SCRUB &&
	    type != WIRE_PRELOAD && type != WIRE_GROW_DISK && type != WIRE_ARCHIVE_DISK) {
		reply_error(session, WIRE_CONFLICT, "this must wait for the start message");
	} else if (count_workers(agent) >= WORKERS_MAX && type != WIRE_SYNC) {
		reply_error(session, WIRE_BUSY,
			    "256 file requests are in progress already; wait for one to end");
	} else if ((pid = tasks_start(session->fd, &session->received, &session->sending, &defaults,
				      agent->workload.cgroup_fd)) < 0) {
		room_explain(&agent->workload.room, errno, &err);
		reply_error(session, err.code == EAGAIN ? WIRE_BUSY : WIRE_FAILED, err.text);
	} else {
		session->worker = pid;
		if (type == WIRE_PRELOAD)
			agent->preloader = pid;
		if (type == WIRE_INTERPRET)
			interpreter_ensure(&agent->commands, &defaults);
		detach(session);
		buffer_free(&session->sending);
	}
}

static void report_activity(struct agent *agent, struct session *session)
{
	bool is_alone = LIST_FIRST(&agent->sessions) == session && !LIST_NEXT(session, link);
	size_t frame = wire_begin(&session->sending, WIRE_ITEM);

	wire_put_number(&session->sending, WIRE_TAG_BUSY,
			!is_alone || agent->tunnels.count || activity_is_busy(&agent->commands));
	wire_put_number(&session->sending, WIRE_TAG_CPU_MS, activity_cpu_ms(&agent->workload));
	wire_end(&session->sending, frame);
	reply_ok(session);
}

static void on_request(struct agent *agent, struct session *session, const struct wire_frame *frame)
{
	struct error err;

	switch (frame->type) {
	case WIRE_PING:
		reply_ok(session);
		break;
	case WIRE_FREEZE:
	case WIRE_THAW:
		if (workload_freeze(&agent->workload, frame->type == WIRE_FREEZE, &err) < 0)
			reply_error(session, WIRE_FAILED, err.text);
		else
			reply_ok(session);
		break;
	case WIRE_RELEASE_VOLUMES:
		workload_freeze(&agent->workload, true, &err);
		if (volumes_release(&err) < 0)
			reply_error(session, WIRE_FAILED, err.text);
		else
			reply_ok(session);
		break;
	case WIRE_ACTIVITY:
		report_activity(agent, session);
		break;
	case WIRE_RAISE_FIREWALL:
		if (network_raise_firewall(&agent->network, &err) < 0)
			reply_error(session, WIRE_FAILED, err.text);
		else
			reply_ok(session);
		break;
	case WIRE_START:
		if (start_apply(agent, frame, &err) < 0)
			reply_error(session, err.code ? WIRE_FAILED : WIRE_INVALID, err.text);
		else
			reply_ok(session);
		break;
	case WIRE_LIST_COMMANDS:
		if (wire_get(frame, WIRE_TAG_ID).data) {
			on_command_request(agent, session, frame);
			break;
		}
		commands_report(&agent->commands, &session->sending);
		reply_ok(session);
		break;
	case WIRE_EXEC:
	case WIRE_EXEC_TERMINAL:
	case WIRE_RESIZE:
	case WIRE_ATTACH:
	case WIRE_INPUT:
	case WIRE_SIGNAL:
		on_command_request(agent, session, frame);
		break;
	default:
		if (tasks_include(frame->type))
			hand_to_worker(agent, session, frame->type);
		else
			reply_error(session, WIRE_INVALID, WIRE_UNKNOWN_REQUEST);
	}
}

static void answer_requests(struct agent *agent, struct session *session)
{
	struct wire_frame frame;
	struct error err;

	session->stalled = false;
	while (!session->failed && !session->worker) {
		ssize_t used =
			wire_parse(session->received.data, session->received.len, &frame, &err);

		if (used < 0)
			reply_error(session, WIRE_INVALID, err.text);
		if (used <= 0)
			return;
		on_request(agent, session, &frame);
		if (session->stalled)
			return;
		buffer_consume(&session->received, used);
	}
}

static bool queue_output(struct session *session, unsigned stream)
{
	const struct output *output = &session->attached->outputs[stream];
	uint64_t oldest = output->end - output->kept.len;
	uint64_t offset = MAX(session->offsets[stream], oldest);
	size_t len = MIN(output->end - offset, WIRE_DATA_MAX);

	if (!len)
		return false;

	size_t frame = wire_begin(&session->sending, WIRE_OUTPUT);

	wire_put_number(&session->sending, WIRE_TAG_STREAM, stream + 1);
	wire_put_number(&session->sending, WIRE_TAG_OFFSET, offset);
	wire_put(&session->sending, WIRE_TAG_DATA, output->kept.data + (offset - oldest), len);
	wire_end(&session->sending, frame);
	session->offsets[stream] = offset + len;
	return true;
}

static void queue_exit(struct session *session)
{
	size_t frame = wire_begin(&session->sending, WIRE_EXIT);

	command_report_exit(session->attached, &session->sending);
	wire_end(&session->sending, frame);
	session->attached->exit_was_read = true;
	detach(session);
}

static void queue_events(struct session *session)
{
	while (session->attached && session->sending.len < WIRE_DATA_MAX) {
		bool out = queue_output(session, STREAM_OUT),
		     err = queue_output(session, STREAM_ERR);

		if (out || err)
			continue;
		if (!session->attached->pid)
			queue_exit(session);
		return;
	}
}

bool session_advance(struct agent *agent, struct session *session)
{
	answer_requests(agent, session);
	for (queue_events(session); session->sending.len; queue_events(session)) {
		ssize_t len = send(session->fd, session->sending.data, session->sending.len,
				   MSG_NOSIGNAL);

		if (len < 0 && errno != EAGAIN)
			return false;
		if (len <= 0)
			break;
		buffer_consume(&session->sending, len);
	}
	for (unsigned i = 0; session->attached && session->attached->pid && i < STREAMS; i++) {
		struct output *output = &session->attached->outputs[i];

		output->held_back |= output->end - session->offsets[i] >= UNSENT_MAX;
	}
	return !session->failed || session->sending.len;
}

short session_poll_events(const struct session *session)
{
	bool reads = !session->stalled && !session->failed && !session->worker &&
		     session->sending.len < MIB;

	return POLLRDHUP | (reads ? POLLIN : 0) | (session->sending.len ? POLLOUT : 0);
}

bool session_receive(struct session *session, short events)
{
	if (!(events & POLLIN))
		return !(events & (POLLRDHUP | POLLHUP | POLLERR));

	ssize_t len =
		read(session->fd, buffer_reserve(&session->received, RECEIVE_SIZE), RECEIVE_SIZE);

	if (len > 0)
		buffer_commit(&session->received, len);
	return len > 0 || (len < 0 && errno == EAGAIN);
}
