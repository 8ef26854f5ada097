#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "vmm/control/monitor.h"
#include "vmm/describe.h"
#include "vmm/front/front.h"

/* Each vsock connection and each interrupt line takes a descriptor. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 4096) {
		limit.rlim_cur = MIN(4096, limit.rlim_max);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int main(int argc, char **argv)
{
	struct options options;
	struct error err;

	log_init("sbx-vmm", false);

	int parsed = options_parse(&options, argc, argv, &err);

	if (parsed < 0)
		log_line("%s; see sbx-vmm --help", err.text);
	if (parsed <= 0)
		return parsed < 0 ? EXIT_USAGE : 0;
	if (options.only_describes) {
		json_dumpf(describe_surface(), stdout, JSON_INDENT(2));
		putchar('\n');
		return 0;
	}

	fill_standard_descriptors();
	raise_descriptor_limit();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* In the background, the console then has no input instead of stopping the VM. */
	signal(SIGTTIN, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	if (options.api_fd >= 0 && jail_needs_no_fork(&options.jail))
		return monitor_run(&options, options.api_fd, -1);
	return front_run(&options);
}
