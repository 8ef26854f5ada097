/* What sbxd does as the machine's service, and for systemd. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

struct unix_user {
	uid_t uid;
	gid_t gid;
};

int service_find_user(struct unix_user *user, struct error *err);
/* Lets the user's group read the owner's key, and nobody else enter. */
int service_share_home(int home_fd, const struct unix_user *user, struct error *err);
/* Does nothing unless systemd waits to hear it. */
void service_report_ready(void);
