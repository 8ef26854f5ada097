#include "guest-agent/boot/boot.h"

#include <fcntl.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "guest-agent/boot/drives.h"
#include "guest-agent/files/tree_copy.h"
#include "guest-agent/net/firewall.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"

#define NEW_ROOT "/image"
#define NEW_RUN "/dev/run"
/* Inode tables are holes that read as zeroes already, so nothing need write them. */
#define ROOT_OPTIONS "discard,noinit_itable"
#define HARMLESS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const struct {
	const char *type, *target, *options;
	unsigned long flags;
} mounts[] = {
	{ "proc", "/proc", NULL, HARMLESS },
	{ "sysfs", "/sys", NULL, HARMLESS },
	{ "cgroup2", "/sys/fs/cgroup", NULL, HARMLESS },
	{ "devtmpfs", "/dev", NULL, MS_NOSUID },
	{ "devpts", "/dev/pts", "gid=5,mode=620,ptmxmode=666", MS_NOSUID | MS_NOEXEC },
	{ "tmpfs", "/dev/shm", "mode=1777", MS_NOSUID | MS_NODEV },
};

static const char *const links[][2] = {
	{ "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" },
	{ "/dev/stderr", "/proc/self/fd/2" },
};

static void load_modules(void)
{
	autoclose int folder = open("/modules", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	autobuffer struct buffer order = { 0 };

	if (read_file_at(folder, "order", &order, 64 * KIB) < 0 || !order.len)
		return;
	for (char *rest, *name = strtok_r(order.data, "\n", &rest); name;
	     name = strtok_r(NULL, "\n", &rest)) {
		autoclose int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);

		if (syscall(SYS_finit_module, fd, "", 0) < 0 && errno != EEXIST &&
		    errno != ENODEV && errno != EOPNOTSUPP)
			log_line("load the module %s: %m", name);
		unlinkat(folder, name, 0); /* the initramfs is RAM */
	}
}

static int mount_on(const char *source, const char *target, const char *type, unsigned long flags,
		    const char *options, struct error *err)
{
	mkdir(target, 0755);
	if (mount(source, target, type, flags, options) < 0)
		return error_set(err, errno, "mount %s on %s", source, target);
	return 0;
}

static int mount_root(const char *options, struct error *err)
{
	return mount_on(ROOT_DEVICE, NEW_ROOT, "ext4", MS_LAZYTIME, options, err);
}

static int switch_root(struct error *err)
{
	if (mount_on("devtmpfs", "/dev", "devtmpfs", 0, NULL, err) < 0)
		return -1;
	/* The prefetch would run some seconds later, in every copy. Linux has it from 5.13 on. */
	if (mount_root(ROOT_OPTIONS ",no_prefetch_block_bitmaps", err) < 0 &&
	    mount_root(ROOT_OPTIONS, err) < 0 &&
	    mount_on(ROOT_DEVICE, NEW_ROOT, "ext4", MS_RDONLY, NULL, err) < 0)
		return error_remedy(err, "the first drive must hold an ext4 filesystem");
	if (chdir(NEW_ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
	    chdir("/") < 0)
		return error_set(err, errno, "switch to the image's root");
	return 0;
}

/* It starts with what the image has there, such as a folder for a database's socket. */
static int mount_run(struct error *err)
{
	mkdir("/run", 0755);
	if (mount_on("tmpfs", NEW_RUN, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755", err) < 0)
		return -1;
	if (tree_copy("/run/.", NEW_RUN, NULL, err) < 0)
		log_line("fill /run: %s", err->text);
	if (mount(NEW_RUN, "/run", NULL, MS_MOVE, NULL) < 0)
		return error_set(err, errno, "mount /run");
	rmdir(NEW_RUN);
	/* Its own, so that a full /run keeps no secret file or host key out. */
	return mount_on("tmpfs", AGENT_FOLDER, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=32m",
			err);
}

static int raise_loopback(struct error *err)
{
	autoclose int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	if (ioctl(fd, SIOCSIFFLAGS, &request) < 0)
		return error_set(err, errno, "bring up the loopback interface");
	return 0;
}

/* The initramfs is out of sight by now, but this program is still in it. */
static void provide_firewall_command(void)
{
	mknod(FIREWALL_COMMAND, S_IFREG | 0755, 0);
	if (mount("/proc/self/exe", FIREWALL_COMMAND, NULL, MS_BIND, NULL) < 0)
		log_line("provide " FIREWALL_COMMAND ": %m");
}

/* Both wake an idle guest several times a second. The host schedules the disk. */
static void stop_timers(void)
{
	write_text_at(AT_FDCWD, "/proc/sys/vm/compaction_proactiveness", "0");
	write_text_at(AT_FDCWD, "/sys/block/vda/queue/wbt_lat_usec", "0");
}

int boot_enter_root(struct error *err)
{
	load_modules();
	if (switch_root(err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++)
		if (mount_on(mounts[i].type, mounts[i].target, mounts[i].type, mounts[i].flags,
			     mounts[i].options, err) < 0)
			return -1;
	if (mount_run(err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (symlink(links[i][1], links[i][0]) < 0)
			return error_set(err, errno, "create %s", links[i][0]);
	if (mkdir("/tmp", 0) == 0)
		chmod("/tmp", 01777);
	fill_standard_descriptors(); /* with no console, the kernel opened none */
	provide_firewall_command();
	stop_timers();
	if (drives_grow(ROOT_DEVICE, "/", err) < 0)
		log_line("%s", err->text);
	drives_mount_modules();
	return raise_loopback(err);
}
