#include "api/programs/helper/service.h"

#include <fcntl.h>
#include <pwd.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/home/home.h"

#define READY "READY=1"

int service_find_user(struct unix_user *user, struct error *err)
{
	const struct passwd *entry = getpwnam(SERVICE_ACCOUNT);

	if (!entry || !entry->pw_uid || !entry->pw_gid)
		return error_set(err, 0,
				 "there is no unprivileged user " SERVICE_ACCOUNT
				 "; run systemd-sysusers, or: useradd --system "
				 "--user-group " SERVICE_ACCOUNT);
	*user = (struct unix_user){ entry->pw_uid, entry->pw_gid };
	return 0;
}

int service_share_home(int home_fd, const struct unix_user *user, struct error *err)
{
	autoclose int key = openat(home_fd, HOME_OWNER_KEY, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	if (key < 0 || fchown(key, 0, user->gid) < 0 || fchmod(key, 0640) < 0 ||
	    fchown(home_fd, 0, user->gid) < 0 || fchmod(home_fd, 0750) < 0)
		return error_set(err, errno, "open the state folder to the group " SERVICE_ACCOUNT);
	return 0;
}

/* sd_notify(3) */
void service_report_ready(void)
{
	const char *name = nonempty_variable("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!name || strlen(name) > sizeof(address.sun_path))
		return;

	size_t len = strlen(name);
	autoclose int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	memcpy(address.sun_path, name, len);
	if (*name == '@')
		address.sun_path[0] = '\0';
	if (sendto(fd, READY, strlen(READY), 0, (struct sockaddr *)&address,
		   offsetof(struct sockaddr_un, sun_path) + len) < 0)
		log_line("tell systemd that the daemon is ready: %m");
}
