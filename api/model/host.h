/* What root has found out about this machine, and has opened for the daemon. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

#include "lib/base/macros.h"

/* What sandboxes boot from. The files stay open, so a rebuild cannot change them under a daemon. */
struct kit {
	int kernel_fd, initramfs_fd, modules_fd, base_image_fd;
	uint64_t base_image_bytes;
	char *id; /* changes with the contents */
	char *kernel_version;
};

struct host {
	struct kit kit;
	/* Begins each template's name. It changes with the kit, and with the CPU that guests see.
	 */
	char template_series[17];
	/* Programs, whose folder the daemon may not be allowed into. */
	int image_program_fd, courier_fd, inspector_fd, egress_fd, bucket_fd;
	/* In PEM. Guests trust the first, for which sbx-egress has the key. The last two may be
	 * empty. */
	char *egress_ca, *egress_key, *public_roots, *upstream_roots;
	unsigned walls, cpus;
	bool reflinks, emulated;
	bool ends_with_daemon;	 /* an emulated one that was started for it */
	bool trims_storage;	 /* since that is a file, or is in one */
	uint64_t clock_ahead_ns; /* for tests of expiry */
};

static inline uint64_t host_memory_mib(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / MIB;
}
