#include "api/helper/supervisor.h"

#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/helper/monitors.h"
#include "lib/cleanup.h"
#include "lib/clock.h"
#include "lib/fdio.h"
#include "lib/log.h"

#define QUICK_CRASH_NS NS_PER_S
#define QUICK_CRASHES_MAX 20
#define RESTART_DELAY_US 100000

static void become_daemon(const struct daemon_setup *setup, int helper_fd, pid_t helper)
{
	const int kept[] = { helper_fd,
			     setup->listen_fd,
			     setup->kit.kernel_fd,
			     setup->kit.initramfs_fd,
			     setup->kit.modules_fd,
			     setup->kit.base_image_fd,
			     setup->image_tool_fd };
	struct error err;

	close_all_but(kept, ARRAY_SIZE(kept));
	if (setgroups(0, NULL) < 0 || setresgid(DAEMON_UID, DAEMON_UID, DAEMON_UID) < 0 ||
	    setresuid(DAEMON_UID, DAEMON_UID, DAEMON_UID) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		error_set(&err, errno, "give up root");
	else if (getppid() != helper || daemon_run(setup, helper_fd, &err) == 0)
		_exit(0);
	log_line("%s", err.text);
	_exit(1);
}

/* Gives the daemon's wait status, or -1. */
static int run_daemon(const struct daemon_setup *setup, struct monitors *monitors, int signal_fd,
		      struct error *err)
{
	pid_t helper = getpid(), daemon;
	int pair[2], status = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ||
	    (daemon = fork()) < 0)
		return error_set(err, errno, "start the daemon");
	if (daemon == 0)
		become_daemon(setup, pair[1], helper);
	close(pair[1]);
	set_nonblocking(pair[0]); /* a daemon that does not read its answers cannot hold us */

	struct pollfd events[] = { { pair[0], POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	struct signalfd_siginfo signal;

	while (poll(events, ARRAY_SIZE(events), -1) >= 0 || errno == EINTR) {
		if (events[1].revents && read(signal_fd, &signal, sizeof(signal)) > 0)
			kill(daemon, SIGTERM);
		if (events[0].revents && !monitors_serve(monitors, pair[0]))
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
	sigset_t stop_signals;

	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGTERM);
	sigaddset(&stop_signals, SIGINT);
	sigprocmask(SIG_SETMASK, &stop_signals, NULL);
	signal(SIGCHLD, SIG_DFL);

	autoclose int signal_fd = signalfd(-1, &stop_signals, SFD_CLOEXEC);

	monitors_init(&monitors, setup->walls);
	for (unsigned quick_crashes = 0; quick_crashes < QUICK_CRASHES_MAX;) {
		uint64_t started = clock_now_ns();
		int status = run_daemon(setup, &monitors, signal_fd, err);

		if (status <= 0)
			return status;
		if (WIFEXITED(status))
			return error_set(err, 0, "the daemon could not run");
		log_line("the daemon died of signal %d; starting it again", WTERMSIG(status));
		quick_crashes = clock_now_ns() - started < QUICK_CRASH_NS ? quick_crashes + 1 : 0;
		usleep(RESTART_DELAY_US);
	}
	return error_set(err, 0, "the daemon keeps dying; its sandboxes are still running");
}
