#include "api/sandbox/kit.h"

#include <fcntl.h>

#include "lib/cleanup.h"
#include "lib/home.h"

int kit_open(struct kit *kit, struct error *err)
{
	autofree char *path = path_beside_program("../kit");
	autoclose int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0 && (kit->id = read_line_at(folder, "id")) &&
	    (kit->kernel_version = read_line_at(folder, "kernel-version")) &&
	    (kit->kernel_fd = openat(folder, "vmlinuz", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->initramfs_fd = openat(folder, "initramfs", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->base_image_fd = openat(folder, "base.ext4", O_RDONLY | O_CLOEXEC)) >= 0)
		return 0;
	error_set(err, errno, "open the guest kit in %s", path);
	return error_remedy(err, "run make");
}
