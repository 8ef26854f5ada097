#include "guest-agent/boot/late_cpus.h"

#include <fcntl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"

void late_cpus_start(void)
{
	if (!getenv("SBX_LATE_CPUS"))
		return;
	for (unsigned cpu = 1;; cpu++) {
		autofree char *path = xasprintf("/sys/devices/system/cpu/cpu%u/online", cpu);

		if (write_text_at(AT_FDCWD, path, "1") == 0)
			continue;
		if (errno != ENOENT)
			log_line("start CPU %u: %m", cpu);
		return;
	}
}
