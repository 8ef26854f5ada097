#include "api/programs/image/base/digest.h"

#include <stdio.h>

#include "api/programs/image/base/options.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define ALGORITHM_LEN 6

/* A hash that silently stopped would pass for a mismatch at best. */
static void require_hashing(bool works)
{
	if (!works) {
		log_line("OpenSSL cannot compute SHA-2");
		abort();
	}
}

void digest_prepare(void)
{
	require_hashing(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL));
}

bool digest_parse(const char *text, struct digest *digest)
{
	if (!text)
		return false;
	size_t digits = text_after(text, "sha256:") ? 64 : text_after(text, "sha512:") ? 128 : 0;

	if (!digits)
		return false;
	const char *hex = text + ALGORITHM_LEN + 1;

	if (strspn(hex, "0123456789abcdef") != digits || hex[digits])
		return false;
	snprintf(digest->text, sizeof(digest->text), "%s", text);
	return true;
}

char *digest_blob_path(const struct digest *digest)
{
	return xasprintf("blobs/%.*s/%s", ALGORITHM_LEN, digest->text,
			 digest->text + ALGORITHM_LEN + 1);
}

int digest_check(const struct digest *actual, const struct digest *expected, struct error *err)
{
	if (text_equal(actual->text, expected->text))
		return 0;
	return error_set(err, 0, "the digest is %s, not %s; " REMEDY_DAMAGED, actual->text,
			 expected->text);
}

struct digest digest_of(const void *data, size_t len, const struct digest *like)
{
	autohasher struct hasher hasher = hasher_begin(like);

	hasher_add(&hasher, data, len);
	return hasher_finish(&hasher);
}

struct hasher hasher_begin(const struct digest *like)
{
	bool wide = like && text_after(like->text, "sha512:");
	struct hasher hasher = { EVP_MD_CTX_new(), wide ? "sha512" : "sha256" };

	require_hashing(
		hasher.context &&
		EVP_DigestInit_ex(hasher.context, wide ? EVP_sha512() : EVP_sha256(), NULL));
	return hasher;
}

void hasher_add(struct hasher *hasher, const void *data, size_t len)
{
	require_hashing(EVP_DigestUpdate(hasher->context, data, len));
}

struct digest hasher_finish(struct hasher *hasher)
{
	unsigned char sum[EVP_MAX_MD_SIZE];
	unsigned len;
	struct digest digest;
	char *at = digest.text + sprintf(digest.text, "%s:", hasher->algorithm);

	require_hashing(EVP_DigestFinal_ex(hasher->context, sum, &len));
	for (unsigned i = 0; i < len; i++)
		at += sprintf(at, "%02x", sum[i]);
	return digest;
}

void hasher_free(struct hasher *hasher)
{
	EVP_MD_CTX_free(hasher->context);
	hasher->context = NULL;
}
