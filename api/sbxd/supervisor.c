#include "api/sbxd/supervisor.h"

#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/programs/helper/data_folder.h"
#include "api/programs/helper/monitors.h"
#include "api/programs/helper/net_process.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"

#define QUICK_CRASH_NS NS_PER_S
#define QUICK_CRASHES_MAX 20
#define RESTART_DELAY_US 100000

static void become_daemon(const struct daemon_setup *setup, int helper_fd, int net_fd, pid_t helper)
{
	const int kept[] = { helper_fd,
			     net_fd,
			     setup->listen_fd,
			     setup->proxy_fd,
			     setup->host.kit.kernel_fd,
			     setup->host.kit.initramfs_fd,
			     setup->host.kit.modules_fd,
			     setup->host.kit.base_image_fd,
			     setup->host.image_program_fd,
			     setup->host.courier_fd,
			     setup->host.inspector_fd,
			     setup->host.egress_fd,
			     setup->host.bucket_fd,
			     setup->peer_fd,
			     setup->api_https_fd };
	const uid_t uid = setup->user.uid;
	const gid_t gid = setup->user.gid;
	struct error err;

	close_all_but(kept, ARRAY_SIZE(kept));
	if (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 ||
	    setresuid(uid, uid, uid) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		error_set(&err, errno, "give up root");
	else if (getppid() != helper || daemon_run(setup, helper_fd, net_fd, &err) == 0)
		_exit(0);
	log_line("%s", err.text);
	_exit(1);
}

/* Reads one request and answers it. False once the daemon has gone. */
static bool serve(const struct daemon_setup *setup, struct monitors *monitors, int socket_fd)
{
	struct {
		struct helper_request request;
		char excess; /* shows a message that is too long */
	} message = { 0 };
	struct fd_list fds = { 0 };
	struct helper_reply reply = { .error = EINVAL };
	ssize_t len = unix_receive(socket_fd, &message, sizeof(message), &fds);
	autoclose int opened = -1;
	struct error err;
	int result = -1;

	if (len == sizeof(message.request) &&
	    message.request.operation == HELPER_READ_CERTIFICATE) {
		opened = tls_files_read(&setup->tls_files, &err);
		result = opened;
		reply.error = result < 0 ? err.code : 0;
	} else if (len == sizeof(message.request) && message.request.operation == HELPER_TRIM &&
		   setup->host.trims_storage) {
		opened = data_folder_trim();
		result = opened;
		reply.error = result < 0 ? errno : 0;
	} else if (len == sizeof(message.request)) {
		result = monitors_serve(monitors, &message.request, &fds, &reply);
	}
	fd_list_close(&fds);
	return len != 0 && unix_send(socket_fd, &reply, sizeof(reply),
				     &(struct fd_list){ result >= 0, { result } }) >= 0;
}

static bool has_ended(const struct net_process *net)
{
	return poll(&(struct pollfd){ net->fd, 0, 0 }, 1, 0) > 0;
}

static void log_death(const char *program, int status, const char *remedy)
{
	bool is_signal = WIFSIGNALED(status);

	log_line("%s %s %d; %s", program, is_signal ? "died of signal" : "exited with status",
		 is_signal ? WTERMSIG(status) : WEXITSTATUS(status), remedy);
}

/* Gives the daemon's wait status, or -1. If sbx-net dies, the daemon goes too. */
static int run_daemon(const struct daemon_setup *setup, struct monitors *monitors,
		      struct net_process *net, int signal_fd, struct error *err)
{
	pid_t helper = getpid(), daemon;
	int pair[2], status = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ||
	    (daemon = fork()) < 0)
		return error_set(err, errno, "start the daemon");
	if (daemon == 0)
		become_daemon(setup, pair[1], net->fd, helper);
	close(pair[1]);
	set_nonblocking(pair[0]); /* a daemon that does not read its answers cannot hold us */

	struct pollfd events[] = { { pair[0], POLLIN, 0 },
				   { signal_fd, POLLIN, 0 },
				   { net->fd, 0, 0 } };
	struct signalfd_siginfo signal;

	while (poll(events, ARRAY_SIZE(events), -1) >= 0 || errno == EINTR) {
		if (events[1].revents && read(signal_fd, &signal, sizeof(signal)) > 0)
			kill(daemon, (int)signal.ssi_signo);
		if (events[2].revents || (events[0].revents && !serve(setup, monitors, pair[0])))
			break;
	}
	close(pair[0]);
	kill(daemon, SIGKILL); /* no effect if it is exiting, as it should be */
	waitpid(daemon, &status, 0);
	return status;
}

int supervisor_run(const struct daemon_setup *setup, struct error *err)
{
	static struct monitors monitors;
	__attribute__((cleanup(net_process_end))) struct net_process net = { 0 };
	struct net_settings network = settings_for_network(&setup->settings);
	sigset_t stop_signals;

	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGTERM);
	sigaddset(&stop_signals, SIGINT);
	sigaddset(&stop_signals, SIGUSR2);
	sigprocmask(SIG_SETMASK, &stop_signals, NULL);
	signal(SIGCHLD, SIG_DFL);

	autoclose int signal_fd = signalfd(-1, &stop_signals, SFD_CLOEXEC);

	monitors_init(&monitors, setup->host.walls);
	for (unsigned quick_crashes = 0; quick_crashes < QUICK_CRASHES_MAX;) {
		if (!net.pid && net_process_start(&net, &network, err) < 0)
			return -1;

		uint64_t started = clock_now_ns();
		int status = run_daemon(setup, &monitors, &net, signal_fd, err);

		if (status <= 0)
			return status;
		if (has_ended(&net))
			log_death("sbx-net", net_process_end(&net),
				  "starting it and the daemon again");
		else if (WIFEXITED(status))
			return error_set(err, 0, "the daemon could not run");
		else
			log_death("the daemon", status, "starting it again");
		quick_crashes = clock_now_ns() - started < QUICK_CRASH_NS ? quick_crashes + 1 : 0;
		usleep(RESTART_DELAY_US);
	}
	return error_set(err, 0, "the daemon or sbx-net keeps dying; sandboxes are still running");
}
