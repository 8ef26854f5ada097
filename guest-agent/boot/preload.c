#include "guest-agent/boot/preload.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/cleanup.h"
#include "lib/base/macros.h"

#define FILE_MAX (4 * MIB)

static void preload(const char *path)
{
	struct stat st;

	/* Opening a device could have effects. */
	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return;

	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t len = MIN((uint64_t)st.st_size, FILE_MAX);
	void *pages = mmap(NULL, len, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);

	if (pages != MAP_FAILED)
		munmap(pages, len);
}

void preload_common_files(void)
{
	static const char *const paths[] = {
		"/etc/passwd",
		"/etc/group",
		"/etc/ld.so.cache",
		"/bin/sh",
		"/lib64/ld-linux-x86-64.so.2",
		"/lib/x86_64-linux-gnu/libc.so.6",
		"/lib/ld-musl-x86_64.so.1",
		"/lib/ld-linux-aarch64.so.1",
		"/lib/aarch64-linux-gnu/libc.so.6",
		"/lib/ld-musl-aarch64.so.1",
		/* These only bring their folders in: those of PATH, and what a start looks for. */
		"/usr/local/sbin/sh",
		"/usr/local/bin/sh",
		"/usr/sbin/sh",
		"/usr/bin/sh",
		"/sbin/sh",
		"/etc/ssh/sshd_config",
		"/root/.profile",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		preload(paths[i]);
}
