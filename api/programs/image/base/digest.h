/* Content digests as OCI writes them: "sha256:" or "sha512:", then lower-case hexadecimal. */
#pragma once

#include <openssl/evp.h>
#include <stdbool.h>

#include "lib/base/error.h"

#define DIGEST_SIZE (sizeof("sha512:") + 128)

struct digest {
	char text[DIGEST_SIZE];
};

struct hasher {
	EVP_MD_CTX *context;
	const char *algorithm;
};

/* Keeps OpenSSL from looking for its configuration file later, when files are out of reach. */
void digest_prepare(void);
/* text may be NULL. */
bool digest_parse(const char *text, struct digest *digest);
/* Where an OCI layout keeps this blob, for the caller to free. */
char *digest_blob_path(const struct digest *digest);
int digest_check(const struct digest *actual, const struct digest *expected, struct error *err);

/* These use the algorithm of like, or SHA-256 if that is NULL. */
struct digest digest_of(const void *data, size_t len, const struct digest *like);
struct hasher hasher_begin(const struct digest *like);

void hasher_add(struct hasher *hasher, const void *data, size_t len);
struct digest hasher_finish(struct hasher *hasher);
void hasher_free(struct hasher *hasher);

#define autohasher __attribute__((cleanup(hasher_free)))
