#include "api/model/webhooks/signature.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define PREFIX "whsec_"
#define SECRET_BYTES 32

char *signature_draw_secret(void)
{
	autobuffer struct buffer text = { 0 };
	uint8_t bytes[SECRET_BYTES];

	random_bytes(bytes, sizeof(bytes));
	base64_encode(&text, bytes, sizeof(bytes));
	return xasprintf(PREFIX "%s", text.data);
}

void signature_append(struct buffer *out, const char *secret, const char *id, uint64_t timestamp,
		      const char *body)
{
	autofree char *message = xasprintf("%s.%" PRIu64 ".%s", id, timestamp, body);
	autobuffer struct buffer key = { 0 };
	const char *encoded = text_after(secret, PREFIX);
	uint8_t mac[SHA256_DIGEST_LENGTH];

	if (!encoded || !base64_decode(&key, encoded, strlen(encoded)) ||
	    !HMAC(EVP_sha256(), key.data, key.len, (const uint8_t *)message, strlen(message), mac,
		  NULL))
		return;
	buffer_printf(out, " v1,");
	base64_encode(out, mac, sizeof(mac));
}
