#include "api/programs/helper/data_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "api/model/paths.h"
#include "api/programs/helper/run_program.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define NEW_STORAGE_FILE "pool.xfs.new"
#define FOLDER_DEPTH_MAX 8
#define STORAGE_SIZE_MIN GIB
#define STORAGE_SIZE_MAX (8192 * GIB)

static int make_root_folder(const char *path, mode_t mode, struct error *err)
{
	mkdir(path, 0700);

	autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0 || fchown(fd, 0, 0) < 0 || fchmod(fd, mode) < 0)
		return error_set(err, errno, "set up %s in the data folder", path);
	return 0;
}

/* Follows no link, and takes only the former user's files: that user chose what is in here. */
static int hand_over_contents(int folder, uid_t former, const struct unix_user *user,
			      unsigned depth)
{
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
	int result = listing ? 0 : -1;

	for (struct dirent *entry; result == 0 && (entry = readdir(listing));) {
		autoclose int fd = openat(folder, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat st;

		if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
		    fstat(fd, &st) < 0 || st.st_uid != former)
			continue;
		if (S_ISDIR(st.st_mode) && depth < FOLDER_DEPTH_MAX)
			result = hand_over_contents(fd, former, user, depth + 1);
		result = result ?: fchownat(fd, "", user->uid, user->gid, AT_EMPTY_PATH);
	}
	if (listing)
		closedir(listing);
	return result;
}

/* A backup may be from a host where the user had another id. The folder changes hands last. */
static int make_daemon_folder(const char *path, const struct unix_user *user, struct error *err)
{
	mkdir(path, 0700);

	autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 ||
	    (st.st_uid != user->uid && hand_over_contents(fd, st.st_uid, user, 0) < 0) ||
	    fchown(fd, user->uid, user->gid) < 0 || fchmod(fd, 0700) < 0)
		return error_set(err, errno, "set up %s in the data folder", path);
	return 0;
}

static bool storage_reflinks(void)
{
	autoclose int from = open(PATH_STORAGE, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	autoclose int to = open(PATH_STORAGE, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return write(from, "", 1) == 1 && ioctl(to, FICLONE, from) == 0;
}

static bool storage_is_mounted(void)
{
	struct stat data, storage;

	return stat(".", &data) == 0 && stat(PATH_STORAGE, &storage) == 0 &&
	       data.st_dev != storage.st_dev;
}

/* Or the host would cache each block twice. A filesystem that cannot do this still works. */
static void bypass_outer_cache(void)
{
	struct stat storage;

	if (stat(PATH_STORAGE, &storage) < 0)
		return;

	autofree char *link =
		xasprintf("/sys/dev/block/%u:%u", major(storage.st_dev), minor(storage.st_dev));
	autofree char *place = realpath(link, NULL);
	autofree char *path = xasprintf("/dev/%s", basename(place ?: link));
	autoclose int device = open(path, O_RDONLY | O_CLOEXEC);

	ioctl(device, LOOP_SET_DIRECT_IO, 1);
}

static int mount_storage(struct error *err)
{
	char *argv[] = {
		"mount",	   "-t",	 "xfs", "-o", "loop,nosuid,nodev,noexec,discard",
		PATH_STORAGE_FILE, PATH_STORAGE, NULL
	};

	if (!storage_is_mounted() && run_program(argv, err) < 0)
		return -1;
	bypass_outer_cache();
	return 0;
}

/* Sparse, and smaller than the free space, so that the storage fills up before the disk under it.
 */
static int create_storage_file(struct error *err)
{
	char *argv[] = { "mkfs.xfs", "-q", "-m", "reflink=1", NEW_STORAGE_FILE, NULL };
	autoclose int fd =
		open(NEW_STORAGE_FILE, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct statvfs disk;

	if (fd < 0 || fstatvfs(fd, &disk) < 0)
		return error_set(err, errno, "create %s", PATH_STORAGE_FILE);

	uint64_t size = ALIGN_DOWN((uint64_t)disk.f_bavail * disk.f_frsize / 10 * 9, MIB);

	if (size < STORAGE_SIZE_MIN)
		return error_set(err, 0, "less than 1 GiB is free");
	if (ftruncate(fd, MIN(size, STORAGE_SIZE_MAX)) < 0)
		return error_set(err, errno, "size %s", PATH_STORAGE_FILE);
	if (run_program(argv, err) < 0)
		return -1;
	return rename(NEW_STORAGE_FILE, PATH_STORAGE_FILE) < 0
		       ? error_set(err, errno, "name the storage")
		       : 0;
}

static int provide_storage(struct error *err)
{
	if (data_folder_has_storage_file())
		return mount_storage(err) < 0 ? error_prefix(err, "mount %s", PATH_STORAGE_FILE)
					      : 0;
	/* Storage that is in use stays where it is. */
	if (access(PATH_SANDBOXES, F_OK) == 0 || storage_reflinks())
		return 0;
	if (create_storage_file(err) < 0 || mount_storage(err) < 0) {
		log_line("no XFS storage, so disks will be copied, which is slow: %s", err->text);
		unlink(NEW_STORAGE_FILE);
		unlink(PATH_STORAGE_FILE);
	}
	return 0;
}

int data_folder_enter(const char *path, const struct unix_user *user, bool *reflinks,
		      struct error *err)
{
	static const char *const in_storage[] = { PATH_SANDBOXES, PATH_SNAPSHOTS, PATH_TEMPLATES,
						  PATH_IMAGES,	  PATH_VOLUMES,	  PATH_KERNELS,
						  PATH_KIT,	  PATH_TRANSIT };
	struct stat st;

	if ((mkdir(path, 0700) < 0 && errno != EEXIST) || chdir(path) < 0 || stat(".", &st) < 0)
		return error_set(err, errno, "enter the data folder %s", path);
	/* Root mounts and reads what is in here, so nobody else may be able to swap it. */
	if (st.st_uid != 0 || st.st_mode & (S_IWGRP | S_IWOTH))
		return error_set(err, 0, "the data folder %s must be writable by root alone", path);
	if (make_root_folder(".", 0711, err) < 0 ||
	    make_root_folder(PATH_MONITORS, 0755, err) < 0 ||
	    make_daemon_folder(PATH_DB_FOLDER, user, err) < 0 ||
	    make_daemon_folder(PATH_SOCKETS, user, err) < 0 ||
	    make_root_folder(PATH_STORAGE, 0711, err) < 0 || provide_storage(err) < 0 ||
	    make_root_folder(PATH_STORAGE, 0711, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(in_storage); i++)
		if (make_daemon_folder(in_storage[i], user, err) < 0)
			return -1;
	*reflinks = storage_reflinks();
	return 0;
}

bool data_folder_has_storage_file(void)
{
	return access(PATH_STORAGE_FILE, F_OK) == 0;
}

/* The sync has XFS free the blocks of files that were removed. */
static void trim_and_exit(int report_fd)
{
	close_all_but(&report_fd, 1);

	int storage = open(PATH_STORAGE, O_RDONLY | O_CLOEXEC);
	int code = syncfs(storage) < 0 || ioctl(storage, FITRIM,
						&(struct fstrim_range){ .len = UINT64_MAX }) < 0
			   ? errno
			   : 0;

	close(storage); /* so that it can be unmounted */
	write_full(report_fd, &code, sizeof(code));
	_exit(0);
}

/* In a grandchild, which neither holds the helper up nor is left for it to reap. */
int data_folder_trim(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;

	pid_t child = fork();

	if (child == 0 && fork() == 0)
		trim_and_exit(ends[1]);
	if (child == 0)
		_exit(0);
	if (child > 0)
		waitpid(child, NULL, 0);
	close(ends[1]);
	return ends[0];
}

/* By number, because <sys/mount.h> and <linux/fs.h> cannot both be included. */
void data_folder_leave(void)
{
	if (data_folder_has_storage_file())
		syscall(SYS_umount2, PATH_STORAGE, 0);
}
