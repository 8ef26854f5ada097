/* Starting and ending sbx-net. It outlives a daemon that crashes. */
#pragma once

#include <sys/types.h>

#include "api/model/net_protocol.h"

struct net_process {
	pid_t pid; /* 0 while there is none */
	int fd;
};

/* Returns once the firewall is up. */
int net_process_start(struct net_process *process, const struct net_settings *settings,
		      struct error *err);
/* Gives its wait status, once it has restored the host, which it does if no monitor runs. */
int net_process_end(struct net_process *process);
