/* PID 1 of a sandbox. One thread, one poll. */
#include <poll.h>
#include <signal.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "guest-agent/base/host_socket.h"
#include "guest-agent/boot/boot.h"
#include "guest-agent/boot/customs.h"
#include "guest-agent/boot/late_cpus.h"
#include "guest-agent/boot/preload.h"
#include "guest-agent/net/firewall.h"
#include "guest-agent/session.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define OPEN_FILES 65536

struct watches {
	struct pollfd *fds;
	size_t count, capacity;
};

static void power_off(void)
{
	sync();
	reboot(RB_POWER_OFF);
	_exit(1);
}

static void accept_session(struct agent *agent, int listen_fd)
{
	int fd = host_socket_accept(listen_fd);

	if (fd >= 0)
		session_open(agent, fd);
}

/* busybox's halt, poweroff and reboot ask PID 1 with the three that follow SIGCHLD. */
static int open_signals(void)
{
	static const int numbers[] = { SIGCHLD, SIGUSR1, SIGUSR2, SIGTERM };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&signals, numbers[i]);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void take_signals(struct agent *agent, int signal_fd)
{
	struct signalfd_siginfo info;
	int status;

	if (read(signal_fd, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGCHLD)
		power_off();
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == agent->workload.init)
			power_off();
		commands_child_exited(&agent->commands, pid, status);
		sessions_child_exited(agent, pid);
	}
}

static void watch(struct watches *watches, int fd, short events)
{
	if (watches->count == watches->capacity) {
		watches->capacity = MAX(32, watches->capacity * 2);
		watches->fds = xrealloc(watches->fds, watches->capacity * sizeof(*watches->fds));
	}
	watches->fds[watches->count++] = (struct pollfd){ .fd = fd, .events = events };
}

/* Adds them in the order in which serve_ready goes through them. */
static void watch_all(struct agent *agent, struct watches *watches)
{
	struct command *command;
	struct session *session;

	TAILQ_FOREACH(command, &agent->commands.all, link) {
		watch(watches, command->input.len ? command->input_fd : -1, POLLOUT);
		for (unsigned i = 0; i < STREAMS; i++) {
			const struct output *output = &command->outputs[i];

			watch(watches, output->held_back ? -1 : output->fd, POLLIN);
		}
	}
	LIST_FOREACH(session, &agent->sessions, link)
		watch(watches, session->fd, session_poll_events(session));
}

static void serve_ready(struct agent *agent, const struct pollfd *next)
{
	struct command *command;

	TAILQ_FOREACH(command, &agent->commands.all, link) {
		if ((next++)->revents)
			command_write_input(command);
		for (unsigned i = 0; i < STREAMS; i++)
			if ((next++)->revents)
				command_read_output(command, &command->outputs[i]);
	}
	for (struct session *later, *session = LIST_FIRST(&agent->sessions); session;
	     session = later) {
		later = LIST_NEXT(session, link);
		if (!session_receive(session, (next++)->revents))
			session_close(session);
	}
}

static void advance_sessions(struct agent *agent)
{
	struct command *command;

	TAILQ_FOREACH(command, &agent->commands.all, link)
		for (unsigned i = 0; i < STREAMS; i++)
			command->outputs[i].held_back = false;
	for (struct session *later, *session = LIST_FIRST(&agent->sessions); session;
	     session = later) {
		later = LIST_NEXT(session, link);
		if (!session_advance(agent, session))
			session_close(session);
	}
}

static void serve(struct agent *agent, int signal_fd, int listen_fd)
{
	enum {
		SIGNALS,
		LISTENER,
		TUNNELS,
		HISTORY,
		OTHERS
	};
	struct watches watches = { 0 };

	for (;;) {
		host_clock_tend(&agent->clock);

		uint64_t deadline = commands_tidy(&agent->commands);

		deadline = MIN(deadline, agent->clock.due_ns);

		watches.count = 0;
		watch(&watches, signal_fd, POLLIN);
		watch(&watches, listen_fd, POLLIN);
		watch(&watches, agent->tunnels.epoll_fd, POLLIN);
		watch(&watches, agent->history.watch_fd, POLLIN);
		watch_all(agent, &watches);
		poll(watches.fds, watches.count,
		     deadline == UINT64_MAX ? -1 : clock_ms_until(deadline));
		if (watches.fds[HISTORY].revents) {
			struct wire_frame defaults = identity_defaults(&agent->identity);

			history_remove_new(&agent->history, &defaults);
		}
		if (watches.fds[TUNNELS].revents)
			tunnels_serve(&agent->tunnels);
		serve_ready(agent, watches.fds + OTHERS);
		if (watches.fds[SIGNALS].revents)
			take_signals(agent, signal_fd);
		if (watches.fds[LISTENER].revents)
			accept_session(agent, listen_fd);
		advance_sessions(agent);
	}
}

int main(int argc, char **argv)
{
	static struct agent agent = { .history.watch_fd = -1 };
	uint64_t free_memory = room_free_memory();
	struct error err;
	int listen_fd = -1;

	if (argc && text_equal(basename(*argv), basename(FIREWALL_COMMAND)))
		return firewall_main(argc, argv);
	log_init("sbx-agent", false);
	if (getpid() != 1) {
		log_line("this is a sandbox's init, and runs only as PID 1");
		return 1;
	}
	umask(022);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES, 16 * OPEN_FILES });
	if (boot_enter_root(&err) < 0 || identity_init(&agent.identity, &err) < 0 ||
	    workload_open(&agent.workload, free_memory, &err) < 0 ||
	    tunnels_init(&agent.tunnels, &agent.identity, &agent.workload, &err) < 0 ||
	    (listen_fd = host_socket_listen(WIRE_AGENT_PORT, &err)) < 0) {
		log_line("%s", err.text);
		power_off();
	}
	customs_provide();
	host_clock_open(&agent.clock);
	preload_common_files();
	network_init(&agent.network);
	commands_init(&agent.commands, &agent.workload);
	late_cpus_start();
	serve(&agent, open_signals(), listen_fd);
}
