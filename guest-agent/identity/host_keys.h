/* SSH host keys, which two machines must never share. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/proto/ssh_wire.h"

/*
 * The disk's keys give way to one Ed25519 key, if it has any or an init may start its sshd. An RSA
 * key would take far longer than the whole start, and the image's ssh-keygen is user code.
 */
int host_keys_renew(const uint8_t seed[SSH_KEY_SIZE], bool has_init, struct error *err);
/* The key and its .pub file. -1 with errno. */
int host_keys_write(const char *path, const uint8_t seed[SSH_KEY_SIZE]);
