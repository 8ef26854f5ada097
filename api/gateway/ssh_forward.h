/* A TCP port for each lasting sandbox, which leads to its sshd for as long as the sandbox exists.
 */
#pragma once

#include "api/core/core.h"

/* On row's port. If that is 0 it takes a free one. It is 0 afterwards if none was to be had. */
void ssh_forward_open(struct core *core, struct sandbox_row *row);
/* Ends its logins too. Repeating it is harmless. */
void ssh_forward_close(const char *id);
void ssh_forward_cut_logins(const char *id);

/* In a cluster, each node listens on all of the ports, and passes a login on to its sandbox's node.
 */
void ssh_forward_listen_for_all(struct core *core);
void ssh_forward_take_over(struct core *core, const char *id, struct bufferevent *client,
			   unsigned hops);
