#include "vmm/control/monitor.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "vmm/control/events.h"
#include "vmm/control/logger.h"
#include "vmm/control/metrics.h"
#include "vmm/control/routes.h"
#include "vmm/vm/arch.h"

/* A failure is kept until a VM needs KVM, so that the client who asks gets the reason. */
static void open_kvm(struct vm_host *host)
{
	autoclose int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);
	struct error *err = &host->kvm_error;

	host->kvm_fd = -1;
	if (fd < 0)
		error_set(err, errno, "open /dev/kvm");
	else if (ioctl(fd, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
		error_set(err, 0, "/dev/kvm does not answer as KVM");
	else
		host->kvm_fd = take_fd(&fd);
	if (host->kvm_fd < 0)
		error_remedy(err, "%s",
			     err->code == EACCES
				     ? "run as root, or as a member of the group that owns it"
				     : "load kvm_intel or kvm_amd on x86-64, or see "
				       "docs/start/no-virtualization.md");
}

static int acquire(struct monitor *monitor, struct error *err)
{
	struct vm_host *host = &monitor->host;

	open_kvm(host);
	host->pagemap_fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	host->jail = monitor->options->jail;
	host->fixed_drives = monitor->options->fixed_drives;
	host->trace_fd = host->log_fd = host->metrics_fd = host->console_output_fd = -1;
	monitor->metrics.timer_fd = -1;
	host->console_input_fd = STDIN_FILENO;
	host->console_limit = monitor->options->console_limit;
	host->stop_fd = eventfd(0, EFD_CLOEXEC);
	return host->stop_fd < 0 ? error_set(err, errno, "create an eventfd") : 0;
}

/* Threads inherit the mask, so these reach only the descriptor. */
static int open_stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int report_stop(struct vm *vm)
{
	switch (vm->stop) {
	case VM_PANICKED:
		logger_note_failure("the guest's kernel panicked");
		return EXIT_GUEST_PANICKED;
	case VM_FAILED:
		logger_note_failure(vm->failure.text);
		return EXIT_ERROR;
	default:
		return EXIT_GUEST_STOPPED;
	}
}

static int serve(struct monitor *monitor, struct server *server, int signal_fd)
{
	enum {
		SIGNALS,
		GUEST_STOP,
		METRICS_DUE,
		EVENTS
	};
	struct pollfd events[EVENTS] = {
		[SIGNALS] = { .fd = signal_fd, .events = POLLIN },
		[GUEST_STOP] = { .fd = monitor->host.stop_fd, .events = POLLIN },
	};
	struct signalfd_siginfo signal = { .ssi_signo = SIGHUP };
	struct error ignored;
	uint64_t periods;

	do {
		bool had_vm = monitor->vm;

		events[METRICS_DUE] =
			(struct pollfd){ monitor->metrics.timer_fd, .events = POLLIN };
		server_turn(server, events, ARRAY_SIZE(events));
		if (events[METRICS_DUE].revents &&
		    read(events[METRICS_DUE].fd, &periods, sizeof(periods)) > 0)
			metrics_flush(monitor, &ignored);
		/* What loading took is not needed again. The client has its answer by now. */
		if (monitor->vm && !had_vm)
			malloc_trim(0);
		if (monitor->doomed)
			return EXIT_ERROR;
	} while (!events[SIGNALS].revents && !events[GUEST_STOP].revents && server_is_open(server));

	if (monitor->vm)
		vm_wind_down(monitor->vm);
	metrics_flush(monitor, &ignored);
	if (monitor->vm && events[GUEST_STOP].revents)
		return report_stop(monitor->vm);
	if (events[SIGNALS].revents && read(signal_fd, &signal, sizeof(signal)) < 0)
		return EXIT_ERROR;
	return EXIT_SIGNAL_BASE + signal.ssi_signo;
}

int monitor_run(const struct options *options, int listen_fd, int front_fd)
{
	/* Never freed: the VM's threads use it until the process is gone. */
	struct monitor *monitor = xcalloc(1, sizeof(*monitor));

	/* Whatever else our parent left open would be a hole in the jail. */
	close_all_but((const int[]){ listen_fd, front_fd }, 2);

	int signal_fd = open_stop_signals();
	struct server server;
	struct error err;

	monitor->options = options;
	config_init(&monitor->config);
	if (signal_fd < 0 || set_nonblocking(listen_fd >= 0 ? listen_fd : front_fd) < 0) {
		log_line("set up the control socket: %m");
		return EXIT_ERROR;
	}
	if (acquire(monitor, &err) < 0 ||
	    jail_enter(&monitor->host.jail, front_fd >= 0, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_ERROR;
	}
	/* A monitor that waits for its request has this behind it. After a failure, the VM tries.
	 */
	monitor->host.blank_vm_fd =
		ioctl(monitor->host.kvm_fd, KVM_CREATE_VM, arch_vm_type(monitor->host.kvm_fd));
	server_init(&server, listen_fd, routes_handle, monitor);
	if (listen_fd < 0)
		server_adopt(&server, front_fd);
	return events_report_exit(&server, serve(monitor, &server, signal_fd));
}
