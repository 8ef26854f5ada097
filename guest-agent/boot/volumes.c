#include "guest-agent/boot/volumes.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/fs.h>
#include <linux/securebits.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "guest-agent/boot/drives.h"
#include "guest-agent/files/file_entries.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define VOLUMES_MAX 16
#define OPEN_FOLDERS 64

static struct mounted {
	int fd; /* which also keeps it from being unmounted */
	bool is_written;
} volumes[VOLUMES_MAX];
static unsigned mounted_count;
static bool has_all;
/* nftw passes no context. */
static struct stat new_owner;

static int hand_over(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return lchown(path, new_owner.st_uid, new_owner.st_gid);
}

/* It takes the owner and the mode of the folder that it covers, as in Docker. */
static int claim(int fd, const char *path, const struct stat *covered, struct error *err)
{
	struct stat top;

	if (text_equal(path, WIRE_OWN_VOLUME) || fstat(fd, &top) < 0 ||
	    (top.st_mode & ALLPERMS) != WIRE_UNCLAIMED_MODE)
		return 0;
	new_owner = *covered;
	if (((covered->st_uid || covered->st_gid) &&
	     nftw(path, hand_over, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT) < 0) ||
	    fchmod(fd, covered->st_mode & ALLPERMS) < 0)
		return error_set(err, errno, "give it to the sandbox's user");
	return 0;
}

static int mount_one(const struct wire_frame *volume, const char *path, const char *user,
		     struct error *err)
{
	autofree char *device = wire_get_text(volume, WIRE_TAG_TARGET);
	autofree char *folder = xasprintf("%s/.", path); /* through a link, too */
	bool is_written = !wire_get_number(volume, WIRE_TAG_READ_ONLY);
	struct stat covered;

	if (!device || mounted_count == VOLUMES_MAX)
		return error_set(err, 0, "it has no drive");
	if (drives_await_size(device, wire_get_number(volume, WIRE_TAG_SIZE), err) < 0 ||
	    file_entries_make_for(path, user, err) < 0)
		return -1;
	if (stat(folder, &covered) < 0 ||
	    mount(device, path, "ext4", MS_LAZYTIME | (is_written ? 0 : MS_RDONLY),
		  "discard,noinit_itable,no_prefetch_block_bitmaps") < 0)
		return error_set(err, errno, "mount it");

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	volumes[mounted_count++] = (struct mounted){ fd, is_written };
	if (!is_written)
		return 0;
	return drives_grow(device, path, err)
		       ?: claim(fd, text_equal(path, WIRE_OWN_VOLUME) ? path : folder, &covered,
				err);
}

int volumes_mount(const struct wire_frame *start, struct error *err)
{
	struct wire_frame volume;

	for (size_t cursor = 0, index = 0;
	     wire_next_frame(start, WIRE_TAG_VOLUME, &cursor, &volume); index++) {
		autofree char *path = wire_get_text(&volume, WIRE_TAG_PATH);
		autofree char *user = wire_get_text(start, WIRE_TAG_USER)
					      ?: wire_get_text(&volume, WIRE_TAG_USER);

		if (path && index >= mounted_count && mount_one(&volume, path, user, err) < 0)
			return error_prefix(err, "the volume at %.100s", path);
	}
	has_all = true;
	return 0;
}

int volumes_release(struct error *err)
{
	int result = has_all ? 0 : error_set(err, 0, "not every volume was mounted");

	/* Those that are mounted inside another come later, and a loop device's file may be on any.
	 */
	sync();
	for (struct mounted *each = volumes + mounted_count; each-- > volumes;)
		if (each->is_written && ioctl(each->fd, FIFREEZE, 0) < 0 && errno != EBUSY)
			result = error_set(err, errno, "write a volume out");
	return result;
}

int volumes_enter_own(struct error *err)
{
	struct stat top;

	if (chroot(WIRE_OWN_VOLUME) < 0 || chdir("/") < 0 || stat("/", &top) < 0 ||
	    prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
		return error_set(err, errno, "enter the volume");
	setfsgid(top.st_gid);
	setfsuid(top.st_uid);
	return 0;
}
