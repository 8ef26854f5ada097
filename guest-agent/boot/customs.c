#include "guest-agent/boot/customs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "guest-agent/commands/spawn.h"
#include "guest-agent/net/login.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"

/* Opening one loads its module. */
static const struct {
	const char *path;
	unsigned minor;
	mode_t mode;
} devices[] = {
	{ "/dev/net/tun", 200, 0666 },
	{ "/dev/fuse", 229, 0666 },
	{ "/dev/loop-control", 237, 0660 },
};

static const char *const settings[][2] = {
	{ "/proc/sys/net/ipv4/ping_group_range", "0 2147483647" },
	{ "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0" },
	{ "/proc/sys/fs/inotify/max_user_watches", "1048576" },
	{ "/proc/sys/fs/inotify/max_user_instances", "1024" },
	{ "/proc/sys/vm/max_map_count", "1048576" },
};

static const char profile[] =
	"# From Sandboxer: a login shell gets the sandbox's variables and folder.\n"
	"PATH=${" SPAWN_PATH_VARIABLE ":-$PATH}\n"
	"if [ -r \"${" LOGIN_VARIABLE "-}\" ]; then . \"$" LOGIN_VARIABLE "\"; fi\n";

void customs_provide(void)
{
	mkdir("/dev/net", 0755);
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		mknod(devices[i].path, S_IFCHR, makedev(MISC_MAJOR, devices[i].minor));
		chmod(devices[i].path, devices[i].mode);
	}
	mkdir("/dev/mqueue", 0755);
	mount("mqueue", "/dev/mqueue", "mqueue", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		write_text_at(AT_FDCWD, settings[i][0], settings[i][1]);
	if (symlink("/proc/mounts", "/etc/mtab") < 0 && errno != EEXIST && errno != EROFS)
		log_line("create /etc/mtab: %m");
	if (access(CUSTOMS_PROFILE, F_OK) < 0)
		replace_file_at(AT_FDCWD, CUSTOMS_PROFILE, profile, strlen(profile), 0644);
}
