/* The key in the state folder, with which the machine's owner acts as the first operator. */
#pragma once

#include "api/store/key_rows.h"

#define OWNER_KEY_NAME "owner"

/* For root: hashes that key, which it first makes if there is none. */
int owner_key_provide(int home_fd, uint8_t hash[SECRET_HASH_SIZE], struct error *err);
/* A secret that is new revokes the last key, unless the API gave it to that key. */
int owner_key_install(sqlite3 *db, const uint8_t hash[SECRET_HASH_SIZE], struct error *err);
