#include "guest-agent/boot/drives.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include "guest-agent/files/file_entries.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define MODULES_DEVICE "/dev/vdb"
#define MODULES_LABEL "sbx-modules"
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

void drives_grow(const char *device_path, const char *mounted_on)
{
	autoclose int device = open(device_path, O_RDONLY | O_CLOEXEC);
	autoclose int root = open(mounted_on, O_RDONLY | O_CLOEXEC);
	struct superblock super;

	if (read_superblock(device, &super) < 0)
		return;

	uint64_t blocks = file_size(device) / (KIB << super.block_shift);

	if (blocks > super.blocks && ioctl(root, EXT4_IOC_RESIZE_FS, &blocks) < 0)
		log_line("grow the filesystem to the size of its disk: %m");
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
