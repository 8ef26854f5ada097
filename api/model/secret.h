/* Keys, tokens and codes: long random texts that are shown once. Not for jobs. */
#pragma once

#include <stdint.h>

/* Every secret of ours starts with this, which is how the proxy knows one. */
#define KEY_PREFIX "sbx_"
/* A key may have this in its place, since E2B's SDKs take no other. */
#define E2B_KEY_PREFIX "e2b_"
#define KEY_DIGITS 48
#define SECRET_HASH_SIZE 32

/* A look-up's timing can tell of a stored hash at most, which leads to no secret. */
void secret_hash(const char *secret, uint8_t hash[SECRET_HASH_SIZE]);
/* The caller frees it. */
char *secret_draw(const char *prefix, uint8_t hash[SECRET_HASH_SIZE]);
