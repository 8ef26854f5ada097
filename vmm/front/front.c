#include "vmm/front/front.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "vmm/config/config_json.h"
#include "vmm/control/events.h"
#include "vmm/control/monitor.h"
#include "vmm/front/paths.h"

#define STOP_GRACE_S 5

struct front {
	int vm_fd;
	struct server server;
	struct paths paths;
	bool terminal_is_raw;
	struct termios terminal;
};

static pid_t vm_pid; /* for the signal handler */

static void pass_on_signal(int signal)
{
	int saved = errno;

	kill(vm_pid, signal == SIGALRM ? SIGKILL : signal);
	alarm(STOP_GRACE_S);
	errno = saved;
}

static int start_vm_process(struct front *front, const struct options *options, struct error *err)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP, SIGALRM };
	struct sigaction action = { .sa_handler = pass_on_signal, .sa_flags = SA_RESTART };
	sigset_t blocked;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
		return error_set(err, errno, "create a socket pair");
	sigfillset(&blocked);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGCHLD, SIG_DFL);
	vm_pid = jail_fork(&options->jail);
	if (vm_pid < 0)
		return error_set(err, errno, "start the VM process");
	if (vm_pid == 0) {
		close(pair[0]); /* so that it sees our end, however that comes */
		_exit(monitor_run(options, options->api_fd, pair[1]));
	}
	if (options->api_fd >= 0)
		close(options->api_fd);
	close(pair[1]);
	front->vm_fd = pair[0];
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &action, NULL);
	sigemptyset(&blocked);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return 0;
}

/* Once there is a guest, keys go to it as they are typed, Ctrl-C too. */
static void take_terminal(struct front *front)
{
	if (front->terminal_is_raw || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
	    tcgetattr(STDIN_FILENO, &front->terminal) < 0)
		return;

	struct termios raw = front->terminal;

	cfmakeraw(&raw);
	raw.c_oflag = front->terminal.c_oflag;
	front->terminal_is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

static int allow_new_disk(const struct control_request *request, struct error *err)
{
	const struct descriptors *fds = request->fds;

	for (unsigned i = 0; text_equal(request->method, "PATCH") && i < fds->list.count; i++) {
		int64_t size = file_size(fds->list.fds[i]);
		bool is_written = (fcntl(fds->list.fds[i], F_GETFL) & O_ACCMODE) != O_RDONLY;

		if (size > 0 && is_written && text_after(fds->names[i], "drive:") &&
		    jail_allow_file_size(vm_pid, size, err) < 0)
			return -1;
	}
	return 0;
}

static void forward(void *context, struct control_request *request, struct control_reply *reply)
{
	struct front *front = context;
	struct error err;

	bool failed = paths_open(&front->paths, request, &err) < 0 ||
		      allow_new_disk(request, &err) < 0 ||
		      control_exchange(front->vm_fd, request->method, request->path, request->body,
				       request->fds, UINT64_MAX, reply, &err) < 0 ||
		      (reply->status == 204 && paths_commit(&front->paths, &err) < 0);

	paths_discard(&front->paths);
	if (failed)
		reply_with_fault(reply, &err);
	if (reply->status == 204 &&
	    (text_equal(request->path, "/actions") || text_equal(request->path, "/snapshot/load")))
		take_terminal(front);
}

static int put(struct front *front, const char *path, json_t *body, struct error *err)
{
	struct descriptors fds = { 0 };
	struct control_request request = { "PUT", path, body, &fds };
	struct control_reply reply = { 0 };

	server_handle(&front->server, &request, &reply);
	descriptors_close(&fds);

	int result = control_reply_check(&reply, err);

	buffer_free(&reply.body);
	return result;
}

static int put_section(void *context, const struct config_section *section, json_t *body,
		       struct error *err)
{
	const char *id = json_string_value(json_object_get(body, section->id_field ?: ""));

	if (section->id_field && (!id || !text_is_name(id, ID_MAX, "_-")))
		return error_set(err, 0, "\"%s\" is required: letters, digits, '_' and '-'",
				 section->id_field);

	autofree char *path = section->id_field ? xasprintf("/%s/%s", section->name, id)
						: xasprintf("/%s", section->name);

	return put(context, path, body, err);
}

/* These two sections belong to the process, and not to the VM's configuration. */
static int put_outputs(struct front *front, json_t *document, struct error *err)
{
	static const char *const routes[] = { "/logger", "/metrics" };

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		const char *name = routes[i] + 1;
		json_t *body = json_object_get(document, name);

		if (body && !json_is_null(body) && put(front, routes[i], body, err) < 0)
			return error_prefix(err, "%s", name);
		json_object_del(document, name);
	}
	return 0;
}

static int start_from_file(struct front *front, const char *path, struct error *err)
{
	autojson json_t *start = json_pack("{ss}", "action_type", "InstanceStart");
	autobuffer struct buffer text = { 0 };

	if (read_file_at(AT_FDCWD, path, &text, CONTROL_BODY_MAX) < 0)
		return error_set(err, errno, "read %s", path);
	if (text_after(buffer_text(&text), "\xef\xbb\xbf")) /* as Windows editors save it */
		buffer_consume(&text, 3);

	autojson json_t *document = fields_parse(buffer_text(&text), text.len, err);

	if (!document || put_outputs(front, document, err) < 0 ||
	    config_walk(document, put_section, front, err) < 0)
		return error_prefix(err, "%s", path);
	return put(front, "/actions", start, err);
}

static void serve(struct front *front, int listen_fd)
{
	enum {
		VM_GONE,
		DIAL
	};
	struct pollfd events[2];

	front->server.listen_fd = listen_fd;
	do {
		/* The VM process never speaks unasked, so anything from it is its end. */
		events[VM_GONE] = (struct pollfd){ .fd = front->vm_fd, .events = POLLIN };
		events[DIAL] =
			(struct pollfd){ .fd = front->paths.vsock.dial_fd, .events = POLLIN };
		server_turn(&front->server, events, ARRAY_SIZE(events));
		if (events[DIAL].revents)
			vsock_socket_dial(&front->paths.vsock);
	} while (!events[VM_GONE].revents);
}

static int wait_for_vm_process(struct front *front)
{
	int status;

	close_fd(&front->vm_fd);
	alarm(STOP_GRACE_S);
	if (TEMP_FAILURE_RETRY(waitpid(vm_pid, &status, 0)) < 0)
		return EXIT_ERROR;
	alarm(0);
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	log_line("the VM process was killed by SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "?");
	return EXIT_SIGNAL_BASE + WTERMSIG(status);
}

int front_run(const struct options *options)
{
	struct front front = { 0 };
	int listen_fd = -1;
	struct error err;

	if (start_vm_process(&front, options, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_ERROR;
	}
	paths_init(&front.paths);
	front.paths.fixed_drives = options->fixed_drives;
	server_init(&front.server, -1, forward, &front);

	bool failed =
		put_outputs(&front, options->outputs, &err) < 0 ||
		(options->api_socket && (listen_fd = listen_at(options->api_socket, &err)) < 0) ||
		(options->config_file && start_from_file(&front, options->config_file, &err) < 0);

	if (failed)
		log_line("%s", err.text);
	else
		serve(&front, listen_fd);
	if (listen_fd >= 0)
		unlink(options->api_socket);
	paths_destroy(&front.paths);
	if (front.terminal_is_raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &front.terminal);

	int status = wait_for_vm_process(&front);

	return events_report_exit(&front.server, failed ? EXIT_ERROR : status);
}
