/* SSH host keys, which two machines must never share. */
#pragma once

#include "lib/error.h"

/*
 * If the disk has any, they give way to one new Ed25519 key. An RSA key would take far longer than
 * the whole start, and the image's ssh-keygen is user code.
 */
int host_keys_renew(struct error *err);
