/*
 * Connections from the host to a port on the guest's loopback, or to an sshd of their own; and from
 * the API's socket in the guest to the host.
 */
#pragma once

#include "guest-agent/commands/workload.h"
#include "guest-agent/identity/identity.h"

struct tunnels {
	int epoll_fd; /* there can be many, so they are not in the agent's poll one by one */
	int listen_fd, ssh_listen_fd, api_listen_fd;
	const struct identity *identity;
	const struct workload *workload;
	unsigned count;
};

int tunnels_init(struct tunnels *tunnels, const struct identity *identity,
		 const struct workload *workload, struct error *err);
/* Also answers on port 22 over IPv6, if the image has an sshd. Repeating it is harmless. */
void tunnels_offer_ssh(struct tunnels *tunnels);
/* When epoll_fd is readable. */
void tunnels_serve(struct tunnels *tunnels);
