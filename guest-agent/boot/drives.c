#include "guest-agent/boot/drives.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include "guest-agent/files/file_entries.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define MODULES_DEVICE "/dev/vdb"
#define MODULES_LABEL "sbx-modules"
#define SIZE_WAIT_MS 60000
#define SIZE_POLL_US 1000
#define SUPERBLOCK_OFFSET 1024
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)

struct superblock {
	uint32_t inodes, blocks, unused[4];
	uint32_t block_shift; /* from 1 KiB */
	char unused_too[92];
	char label[16];
};

static int read_superblock(int device, struct superblock *super)
{
	return pread_full(device, super, sizeof(*super), SUPERBLOCK_OFFSET);
}

int drives_grow(const char *device_path, const char *mounted_on, struct error *err)
{
	autoclose int device = open(device_path, O_RDONLY | O_CLOEXEC);
	autoclose int root = open(mounted_on, O_RDONLY | O_CLOEXEC);
	struct superblock super;

	if (read_superblock(device, &super) < 0)
		return error_set(err, errno, "read %s", device_path);

	uint64_t blocks = file_size(device) / (KIB << super.block_shift);

	if (blocks > super.blocks && ioctl(root, EXT4_IOC_RESIZE_FS, &blocks) < 0)
		return error_set(err, errno, "grow the filesystem to the size of its disk");
	return 0;
}

int drives_await_size(const char *device_path, int64_t size, struct error *err)
{
	autoclose int device = open(device_path, O_RDONLY | O_CLOEXEC);

	if (device < 0)
		return error_set(err, errno, "open %s", device_path);
	for (uint64_t deadline = clock_deadline(SIZE_WAIT_MS); file_size(device) < size;
	     usleep(SIZE_POLL_US))
		if (!clock_ms_until(deadline))
			return error_set(err, 0, "the disk is smaller than the request says");
	return 0;
}

int drives_grow_root(struct worker *worker, struct error *err)
{
	return drives_await_size(ROOT_DEVICE, wire_get_number(&worker->request, WIRE_TAG_SIZE), err)
		       ?: drives_grow(ROOT_DEVICE, "/", err);
}

void drives_mount_modules(void)
{
	autoclose int device = open(MODULES_DEVICE, O_RDONLY | O_CLOEXEC);
	struct superblock super;
	struct utsname kernel;
	struct error err;

	if (read_superblock(device, &super) < 0 ||
	    strncmp(super.label, MODULES_LABEL, sizeof(super.label)) != 0)
		return;
	uname(&kernel);

	autofree char *folder = xasprintf("/lib/modules/%s", kernel.release);
	autofree char *loader = xasprintf("%s/modprobe", folder);

	if (file_entries_make_parents(loader, &err) < 0)
		log_line("%s", err.text);
	else if (mount(MODULES_DEVICE, folder, "ext4", MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) <
			 0 ||
		 write_text_at(AT_FDCWD, "/proc/sys/kernel/modprobe", loader) < 0)
		log_line("mount the kernel's modules: %m");
}
