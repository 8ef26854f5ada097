/* The two keys that root reads for the daemon. It first makes one that is not there. */
#pragma once

#include "api/model/seal.h"
#include "api/model/secret.h"
#include "lib/base/error.h"

/* With the one in the state folder, the machine's owner acts as the first operator. */
int owner_key_provide(int home_fd, uint8_t hash[SECRET_HASH_SIZE], struct error *err);
/* In the data folder, which is the working directory. */
int seal_key_provide(uint8_t key[SEAL_KEY_SIZE], struct error *err);
int seal_key_replace(const uint8_t key[SEAL_KEY_SIZE], struct error *err);
