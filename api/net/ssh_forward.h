/* A TCP port for each lasting sandbox, which leads to its sshd for as long as the sandbox exists.
 */
#pragma once

#include "api/daemon.h"
#include "api/store/sandbox_rows.h"

/* On row's port. If that is 0 it takes a free one. It is 0 afterwards if none was to be had. */
void ssh_forward_open(struct daemon *daemon, struct sandbox_row *row);
/* For one whose forward was closed: on its port, or else on another. */
void ssh_forward_restore(struct daemon *daemon, const char *id);
/* Ends its logins too. Repeating it is harmless. */
void ssh_forward_close(struct daemon *daemon, const char *id);
void ssh_forward_cut_logins(struct daemon *daemon, const char *id);

/* These give JSON's null for a sandbox that has none. */
json_t *ssh_endpoint_to_json(const struct daemon *daemon, const struct sandbox_row *row);
json_t *ssh_host_key_to_json(const struct sandbox_row *row);
