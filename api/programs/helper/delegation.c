#include "api/programs/helper/delegation.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "api/programs/helper/run_program.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/crc32c.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define SLICE "sandboxer.slice"
/* For the process without which systemd would remove the unit. */
#define HOLDER "holder"

static int start_unit(const char *unit, struct error *err)
{
	/* KillMode spares the monitors at a shutdown, until the daemon has saved them. */
	const char *const argv[] = { "systemd-run",
				     "--quiet",
				     "--collect",
				     "--unit",
				     unit,
				     "--slice",
				     SLICE,
				     "--description=Sandboxer's monitors",
				     "--property=Type=exec",
				     "--property=Delegate=yes",
				     "--property=KillMode=process",
				     "--property=OOMPolicy=continue",
				     "--property=TasksMax=infinity",
				     "--property=RefuseManualStop=yes",
				     "sleep",
				     "infinity",
				     NULL };

	return run_program((char *const *)argv, err);
}

char *delegation_obtain(const char *home, struct error *err)
{
	autofree char *unit =
		xasprintf("sandboxer-monitors-%08x.service", crc32c(home, strlen(home)));
	autofree char *folder = xasprintf("/sys/fs/cgroup/" SLICE "/%s", unit);

	if (access(folder, F_OK) < 0 && start_unit(unit, err) < 0)
		return NULL;

	autoclose int fd = open(folder, O_PATH | O_CLOEXEC);
	autofree char *holder = read_line_at(fd, "cgroup.procs");

	if ((mkdirat(fd, HOLDER, 0755) < 0 && errno != EEXIST) ||
	    (holder && *holder && write_text_at(fd, HOLDER "/cgroup.procs", holder) < 0)) {
		error_set(err, errno, "take over %s", folder);
		return NULL;
	}
	return xstrdup(folder);
}

void delegation_return(const char *folder)
{
	autoclose int fd = open(folder, O_PATH | O_CLOEXEC);
	autofree char *counts = read_line_at(fd, "cgroup.stat");
	autofree char *holder = read_line_at(fd, HOLDER "/cgroup.procs");
	uint64_t pid;

	if (!text_equal(counts ?: "", "nr_descendants 1") ||
	    !text_to_number(holder ?: "", INT32_MAX, &pid) || !pid || kill((pid_t)pid, SIGTERM) < 0)
		return;
	/* So that a daemon which starts at once does not take a cgroup that is about to go. */
	for (unsigned tries = 0; tries < 500 && access(folder, F_OK) == 0; tries++)
		usleep(10000);
}
