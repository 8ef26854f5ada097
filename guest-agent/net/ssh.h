/* Logins through the image's sshd, which is started for each connection with settings of ours. */
#pragma once

#include "guest-agent/base/worker.h"
#include "guest-agent/commands/workload.h"
#include "guest-agent/identity/identity.h"

#define SSH_PORT 22

bool ssh_is_installed(void);
/* Starts it on a socket, which stays the caller's. */
int ssh_serve(const struct identity *identity, const struct workload *workload, int fd,
	      struct error *err);
/* Adds DATA, one public key, to the user's authorized_keys unless it is there. */
worker_task ssh_authorize_key;
