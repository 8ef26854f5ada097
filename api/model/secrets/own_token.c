#include "api/model/secrets/own_token.h"

#include <openssl/crypto.h>

#include "api/model/seal.h"

bool own_token_is_offered(const struct sandbox_spec *spec)
{
	return !spec->no_env && !spec->environment.is_for_third_parties;
}

void own_token_derive(int64_t account, const char *id, char token[OWN_TOKEN_SIZE])
{
	autofree char *text = xasprintf("token %lld %.16s", (long long)account, id);
	int len = snprintf(token, OWN_TOKEN_SIZE, OWN_TOKEN_PREFIX "%.16s", id);

	seal_fingerprint(text, token + len, KEY_DIGITS - MACHINE_ID_DIGITS);
}

bool own_token_is_of(int64_t account, const char *token)
{
	char expected[OWN_TOKEN_SIZE];

	if (strlen(token) != OWN_TOKEN_SIZE - 1)
		return false;
	own_token_derive(account, token + strlen(OWN_TOKEN_PREFIX), expected);
	return CRYPTO_memcmp(token, expected, sizeof(expected)) == 0;
}
