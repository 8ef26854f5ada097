#include "api/model/seal.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define VERSION 1
#define NONCE_SIZE 12
#define TAG_SIZE 16
#define HEAD_SIZE (1 + NONCE_SIZE)

static uint8_t cipher_key[SEAL_KEY_SIZE], fingerprint_key[SEAL_KEY_SIZE],
	key_of_keys[SEAL_KEY_SIZE];
static EVP_CIPHER *cipher;

static void derive(const uint8_t key[SEAL_KEY_SIZE], const char *text, uint8_t out[SEAL_KEY_SIZE])
{
	if (!HMAC(EVP_sha256(), key, SEAL_KEY_SIZE, (const uint8_t *)text, strlen(text), out, NULL))
		abort();
}

void seal_init(const uint8_t key[SEAL_KEY_SIZE])
{
	derive(key, "cipher", cipher_key);
	derive(key, "fingerprint", fingerprint_key);
	derive(key, "keys", key_of_keys);
	cipher = cipher ?: EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
}

/* The tag is written when sealing, and checked otherwise. */
static bool run_cipher(bool seals, const uint8_t key[SEAL_KEY_SIZE], const uint8_t head[HEAD_SIZE],
		       const uint8_t *in, size_t len, uint8_t *out, uint8_t tag[TAG_SIZE])
{
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	int done;
	bool is_good =
		context && EVP_CipherInit_ex2(context, cipher, key, head + 1, seals, NULL) &&
		EVP_CipherUpdate(context, NULL, &done, head, 1) &&
		EVP_CipherUpdate(context, out, &done, in, len) &&
		(seals || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag)) &&
		EVP_CipherFinal_ex(context, out + len, &done) &&
		(!seals || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag));

	EVP_CIPHER_CTX_free(context);
	return is_good;
}

void seal_derive_key(const char *purpose, uint8_t key[SEAL_KEY_SIZE])
{
	derive(key_of_keys, purpose, key);
}

void seal_under(const uint8_t key[SEAL_KEY_SIZE], const void *data, size_t len, struct buffer *out)
{
	uint8_t *head = (uint8_t *)buffer_reserve(out, HEAD_SIZE + len + TAG_SIZE);

	head[0] = VERSION;
	random_bytes(head + 1, NONCE_SIZE);
	if (!run_cipher(true, key, head, data, len, head + HEAD_SIZE, head + HEAD_SIZE + len))
		abort(); /* only for want of memory */
	buffer_commit(out, HEAD_SIZE + len + TAG_SIZE);
}

bool unseal_under(const uint8_t key[SEAL_KEY_SIZE], const void *sealed, size_t len,
		  struct buffer *out)
{
	const uint8_t *head = sealed;
	uint8_t tag[TAG_SIZE];

	if (len < HEAD_SIZE + TAG_SIZE || *head != VERSION)
		return false;
	len -= HEAD_SIZE + TAG_SIZE;
	memcpy(tag, head + HEAD_SIZE + len, TAG_SIZE);

	bool is_good = run_cipher(false, key, head, head + HEAD_SIZE, len,
				  (uint8_t *)buffer_reserve(out, len), tag);

	buffer_commit(out, is_good ? len : 0);
	return is_good;
}

char *seal_bytes(const void *data, size_t len)
{
	autobuffer struct buffer sealed = { 0 }, text = { 0 };

	seal_under(cipher_key, data, len, &sealed);
	base64_encode(&text, sealed.data, sealed.len);
	return xstrdup(text.data);
}

char *seal_text(const char *text)
{
	return seal_bytes(text, strlen(text));
}

char *seal_json(const json_t *value)
{
	autofree char *text = json_dumps(value, JSON_COMPACT);

	return seal_bytes(text, strlen(text));
}

bool unseal_bytes(const char *sealed, struct buffer *out)
{
	autobuffer struct buffer raw = { 0 };

	return base64_decode(&raw, sealed, strlen(sealed)) &&
	       unseal_under(cipher_key, raw.data, raw.len, out);
}

json_t *unseal_json(const char *sealed)
{
	autobuffer struct buffer text = { 0 };

	return unseal_bytes(sealed, &text) ? json_loadb(buffer_text(&text), text.len, 0, NULL)
					   : NULL;
}

void seal_fingerprint(const char *text, char *hex, size_t digits)
{
	uint8_t mac[SEAL_KEY_SIZE];

	derive(fingerprint_key, text, mac);
	for (size_t i = 0; i < digits; i++)
		hex[i] = "0123456789abcdef"[mac[i / 2] >> (i % 2 ? 0 : 4) & 15];
	hex[digits] = '\0';
}
