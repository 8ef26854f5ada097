/* Decoding a JWT, and checking its signature (RFC 7518, RFC 8037). */
#include <openssl/ec.h>
#include <openssl/hmac.h>
#include <openssl/rsa.h>

#include "api/programs/inspect/base/inspection.h"
#include "api/programs/inspect/token/keys.h"
#include "api/programs/inspect/token/token.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define SECRET "shared secret"
#define EDWARDS "Ed25519 or Ed448"
/* The last second of the year 9999. */
#define SECONDS_MAX 253402300799.0

static const struct algorithm {
	const char *name, *key_type, *digest;
} algorithms[] = {
	{ "HS256", SECRET, "SHA256" },		{ "HS384", SECRET, "SHA384" },
	{ "HS512", SECRET, "SHA512" },		{ "RS256", "RSA", "SHA256" },
	{ "RS384", "RSA", "SHA384" },		{ "RS512", "RSA", "SHA512" },
	{ "PS256", "RSA", "SHA256" },		{ "PS384", "RSA", "SHA384" },
	{ "PS512", "RSA", "SHA512" },		{ "ES256", "EC P-256", "SHA256" },
	{ "ES384", "EC P-384", "SHA384" },	{ "ES512", "EC P-521", "SHA512" },
	{ "ES256K", "EC secp256k1", "SHA256" }, { "EdDSA", EDWARDS, NULL },
	{ "Ed25519", "Ed25519", NULL },		{ "Ed448", "Ed448", NULL },
};

static json_t *time_to_json(const json_t *claim)
{
	double seconds = json_number_value(claim);
	char text[CLOCK_TEXT_SIZE];
	struct tm parts;

	if (!json_is_number(claim) || seconds < 0 || seconds > SECONDS_MAX)
		return NULL;
	strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&(time_t){ seconds }, &parts));
	return json_string(text);
}

/* Gives a remark on its times, for the end of the reason. */
static const char *describe(json_t *report, const struct token *token)
{
	json_t *from = json_object_get(token->claims, "nbf"),
	       *until = json_object_get(token->claims, "exp");
	double now = (double)clock_wall_ns() / NS_PER_S;
	bool has_expired = json_is_number(until) && json_number_value(until) <= now;
	bool is_early = json_number_value(from) > now;

	report_add(report, "header", json_incref(token->header));
	report_add(report, "claims", json_incref(token->claims));
	report_add(report, "issuedAt", time_to_json(json_object_get(token->claims, "iat")));
	report_add(report, "notBefore", time_to_json(from));
	report_add(report, "expiresAt", time_to_json(until));
	report_add(report, "expired", json_boolean(has_expired));
	report_add(report, "notYetValid", json_boolean(is_early));
	return has_expired ? "; it has expired" : is_early ? "; it is not valid yet" : "";
}

int inspect_jwt(struct inspection *inspection, struct error *err)
{
	autotoken struct token token = { 0 };
	const char *fault = token_parse(text_field(inspection->input, "token"), &token);

	if (fault)
		return report_conclude(inspection->report, NEGATIVE, "%s", fault);

	const char *remark = describe(inspection->report, &token);

	if (!token.claims)
		return report_conclude(inspection->report, NEGATIVE,
				       "its payload is no JSON object with each name once, no NUL, "
				       "and up to 64 levels");
	return report_conclude(inspection->report, POSITIVE,
			       "it is a well-formed JWT, whose signature was not checked%s",
			       remark);
}

static bool verifies_mac(const struct algorithm *algorithm, const struct buffer *secret,
			 const struct token *token)
{
	uint8_t mac[EVP_MAX_MD_SIZE];
	unsigned len = 0;

	return HMAC(EVP_get_digestbyname(algorithm->digest), secret->data, secret->len,
		    (uint8_t *)token->signed_bytes.data, token->signed_bytes.len, mac, &len) &&
	       len == token->signature.len && CRYPTO_memcmp(mac, token->signature.data, len) == 0;
}

/* A JWS has the two numbers side by side, and OpenSSL wants DER. Gives its length, or 0. */
static int ecdsa_to_der(const struct buffer *raw, const EVP_PKEY *key, uint8_t **der)
{
	size_t half = (EVP_PKEY_get_bits(key) + 7) / 8;

	if (raw->len != 2 * half)
		return 0;

	ECDSA_SIG *signature = ECDSA_SIG_new();

	ECDSA_SIG_set0(signature, BN_bin2bn((uint8_t *)raw->data, half, NULL),
		       BN_bin2bn((uint8_t *)raw->data + half, half, NULL));

	int len = i2d_ECDSA_SIG(signature, der);

	ECDSA_SIG_free(signature);
	return MAX(len, 0);
}

static bool verifies_signature(const struct algorithm *algorithm, EVP_PKEY *key,
			       const struct token *token)
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	EVP_PKEY_CTX *options;
	uint8_t *der = NULL;
	size_t len = EVP_PKEY_is_a(key, "EC") ? (size_t)ecdsa_to_der(&token->signature, key, &der)
					      : token->signature.len;
	bool is_good =
		len &&
		EVP_DigestVerifyInit_ex(context, &options, algorithm->digest, NULL, NULL, key,
					NULL) == 1 &&
		(!text_after(algorithm->name, "PS") ||
		 (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1 &&
		  EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) == 1)) &&
		EVP_DigestVerify(context, der ?: (uint8_t *)token->signature.data, len,
				 (uint8_t *)token->signed_bytes.data, token->signed_bytes.len) == 1;

	OPENSSL_free(der);
	EVP_MD_CTX_free(context);
	return is_good;
}

static bool jwk_allows(const json_t *jwk, const char *algorithm)
{
	const json_t *uses = json_object_get(jwk, "key_ops");
	bool may_verify = !uses;

	for (size_t i = 0; i < json_array_size(uses); i++)
		may_verify |=
			text_equal(json_string_value(json_array_get(uses, i)) ?: "", "verify");
	return may_verify && text_equal(text_or_null(text_field(jwk, "use")) ?: "sig", "sig") &&
	       text_equal(text_or_null(text_field(jwk, "alg")) ?: algorithm, algorithm);
}

static int judge(struct inspection *inspection, const struct token *token, const struct key *key)
{
	json_t *report = inspection->report;
	const char *name = text_field(token->header, "alg"), *remark = describe(report, token);
	const char *expected = text_or_null(text_field(inspection->input, "algorithm")) ?: name;
	const char *type = key->public ? key_type(key->public) : SECRET;
	const struct algorithm *algorithm = algorithms;

	report_add(report, "keyType", json_string(type));
	while (algorithm < algorithms + ARRAY_SIZE(algorithms) &&
	       !text_equal(algorithm->name, name))
		algorithm++;
	if (strcasecmp(name, "none") == 0)
		return report_conclude(
			report, NEGATIVE,
			"refused: with \"alg\": \"none\", anybody can have written it");
	if (algorithm == algorithms + ARRAY_SIZE(algorithms))
		return report_conclude(report, NEGATIVE,
				       "refused: %.40s is no algorithm that is known here", name);
	if (!text_equal(expected, name))
		return report_conclude(report, NEGATIVE,
				       "refused: it uses %s, and %.40s is expected", name,
				       expected);
	if (json_object_get(token->header, "crit"))
		return report_conclude(
			report, NEGATIVE,
			"refused: \"crit\" asks for extensions, and none is known here");
	if (!text_equal(algorithm->key_type, type) &&
	    !(text_equal(name, "EdDSA") && text_after(type, "Ed")))
		return report_conclude(
			report, NEGATIVE,
			"refused: the key is of the wrong kind; %s takes %s, and this is %s", name,
			algorithm->key_type, type);
	if (!jwk_allows(key->jwk, name))
		return report_conclude(report, NEGATIVE,
				       "refused: the key is of the wrong kind; its \"alg\", "
				       "\"use\" or \"key_ops\" rule out %s",
				       name);
	if (key->public ? verifies_signature(algorithm, key->public, token)
			: verifies_mac(algorithm, &key->secret, token))
		return report_conclude(report, POSITIVE,
				       "this key verifies the token's %s signature%s", name,
				       remark);
	return report_conclude(report, NEGATIVE,
			       "this key does not verify the token's %s signature", name);
}

int inspect_jwt_signature(struct inspection *inspection, struct error *err)
{
	const char *text = text_field(inspection->input, "key"),
		   *secret = text_field(inspection->input, "secret");
	autotoken struct token token = { 0 };
	autokey struct key key = { 0 };

	if (!*text == !*secret)
		return error_set(err, 0, "give a key or a secret, and not both");

	const char *fault = token_parse(text_field(inspection->input, "token"), &token);

	if (fault)
		return report_conclude(inspection->report, NEGATIVE, "%s", fault);
	/* Whoever knows a public key could make a MAC with its text. */
	if (strstr(secret, "-----BEGIN ") || strstr(secret, "\"kty\"") ||
	    text_after(secret, "ssh-"))
		return report_conclude(inspection->report, NEGATIVE,
				       "refused: the secret is of the wrong kind; it is a key's "
				       "text, which belongs in the key");
	buffer_append(&key.secret, secret, strlen(secret));
	if (*text && key_parse(text, text_field(token.header, "kid"), &key, err) < 0)
		return -1;
	return judge(inspection, &token, &key);
}
