/* The key that a token is checked with. */
#pragma once

#include <openssl/evp.h>

#include "lib/base/buffer.h"
#include "lib/base/fields.h"

struct key {
	EVP_PKEY *public; /* NULL for a shared secret */
	struct buffer secret;
	json_t *jwk; /* if that is what it came from */
};

/* A public key or a certificate in PEM, a JWK, or a set of those, from which key_id chooses. */
int key_parse(const char *text, const char *key_id, struct key *key, struct error *err);
void key_free(struct key *key);

#define autokey __attribute__((cleanup(key_free)))

/* Like "RSA", "EC P-256" or "Ed25519". It lasts until the next call. */
const char *key_type(const EVP_PKEY *key);
