#include "api/model/secret.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/random.h"

void secret_hash(const char *secret, uint8_t hash[SECRET_HASH_SIZE])
{
	/* Kept, since finding and setting up the algorithm costs more than the hash. */
	static EVP_MD_CTX *context;
	const EVP_MD *algorithm = context ? NULL : EVP_sha256();

	context = context ?: EVP_MD_CTX_new();
	if (!EVP_DigestInit_ex2(context, algorithm, NULL) ||
	    !EVP_DigestUpdate(context, secret, strlen(secret)) ||
	    !EVP_DigestFinal_ex(context, hash, NULL))
		abort();
}

char *secret_draw(const char *prefix, uint8_t hash[SECRET_HASH_SIZE])
{
	char digits[KEY_DIGITS + 1];

	random_hex(digits, KEY_DIGITS);

	char *secret = xasprintf("%s%s", prefix, digits);

	secret_hash(secret, hash);
	return secret;
}
