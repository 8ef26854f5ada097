#include "api/programs/inspect/token/keys.h"

#include <openssl/core_names.h>
#include <openssl/decoder.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "api/programs/inspect/token/token.h"
#include "lib/base/text.h"

static EVP_PKEY *from_pem(const char *text)
{
	BIO *bio = BIO_new_mem_buf(text, -1);
	X509 *certificate = PEM_read_bio_X509(bio, NULL, NULL, "");
	EVP_PKEY *key = certificate ? X509_get_pubkey(certificate) : NULL;
	OSSL_DECODER_CTX *decoder = OSSL_DECODER_CTX_new_for_pkey(&key, "PEM", NULL, NULL,
								  EVP_PKEY_PUBLIC_KEY, NULL, NULL);

	if (!certificate && BIO_reset(bio) == 1)
		OSSL_DECODER_from_bio(decoder, bio);
	OSSL_DECODER_CTX_free(decoder);
	X509_free(certificate);
	BIO_free(bio);
	return key;
}

static bool read_member(const json_t *jwk, const char *name, struct buffer *bytes)
{
	const char *text = text_field(jwk, name);

	return *text && base64url_decode(bytes, text, strlen(text));
}

/* Takes builder over. */
static EVP_PKEY *from_parameters(const char *type, OSSL_PARAM_BLD *builder)
{
	OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(builder);
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
	EVP_PKEY *key = NULL;

	if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
		EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
	EVP_PKEY_CTX_free(context);
	OSSL_PARAM_free(parameters);
	OSSL_PARAM_BLD_free(builder);
	return key;
}

static EVP_PKEY *rsa_from_jwk(const json_t *jwk)
{
	autobuffer struct buffer n = { 0 }, e = { 0 };

	if (!read_member(jwk, "n", &n) || !read_member(jwk, "e", &e))
		return NULL;

	BIGNUM *modulus = BN_bin2bn((uint8_t *)n.data, n.len, NULL);
	BIGNUM *exponent = BN_bin2bn((uint8_t *)e.data, e.len, NULL);
	OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();

	OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus);
	OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);

	EVP_PKEY *key = from_parameters("RSA", builder);

	BN_free(modulus);
	BN_free(exponent);
	return key;
}

static EVP_PKEY *ec_from_jwk(const json_t *jwk)
{
	autobuffer struct buffer x = { 0 }, y = { 0 }, point = { 0 };

	if (!read_member(jwk, "x", &x) || !read_member(jwk, "y", &y) || x.len != y.len)
		return NULL;
	buffer_append(&point, &(uint8_t){ POINT_CONVERSION_UNCOMPRESSED }, 1);
	buffer_append(&point, x.data, x.len);
	buffer_append(&point, y.data, y.len);

	OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();

	OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, text_field(jwk, "crv"),
					0);
	OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.len);
	return from_parameters("EC", builder);
}

static EVP_PKEY *okp_from_jwk(const json_t *jwk)
{
	autobuffer struct buffer x = { 0 };

	return read_member(jwk, "x", &x)
		       ? EVP_PKEY_new_raw_public_key_ex(NULL, text_field(jwk, "crv"), NULL,
							(uint8_t *)x.data, x.len)
		       : NULL;
}

static json_t *choose_from_set(const json_t *set, const char *key_id)
{
	json_t *jwk;
	size_t i;

	json_array_foreach(set, i, jwk)
		if (*key_id ? text_equal(text_field(jwk, "kid"), key_id)
			    : json_array_size(set) == 1)
			return jwk;
	return NULL;
}

static int from_jwk(json_t *given, const char *key_id, struct key *key, struct error *err)
{
	json_t *set = json_object_get(given, "keys");

	if (!(key->jwk = json_incref(set ? choose_from_set(set, key_id) : given)))
		return error_set(
			err, 0,
			"no key in the set has the token's \"kid\"; give the one key to try");

	const char *type = text_field(key->jwk, "kty");

	if (text_equal(type, "oct") && read_member(key->jwk, "k", &key->secret))
		return 0;
	key->public = text_equal(type, "RSA")	? rsa_from_jwk(key->jwk)
		      : text_equal(type, "EC")	? ec_from_jwk(key->jwk)
		      : text_equal(type, "OKP") ? okp_from_jwk(key->jwk)
						: NULL;
	return key->public ? 0
			   : error_set(err, 0,
				       "the JWK is no valid key of the type RSA, EC, OKP or oct");
}

int key_parse(const char *text, const char *key_id, struct key *key, struct error *err)
{
	autojson json_t *jwk = json_loads(text, JSON_REJECT_DUPLICATES, NULL);

	if (jwk)
		return from_jwk(jwk, key_id, key, err);
	if (strstr(text, "PRIVATE KEY-----"))
		return error_set(err, 0,
				 "that is a private key; give its public half, which 'openssl pkey "
				 "-pubout' prints");
	if (!(key->public = from_pem(text)))
		return error_set(err, 0,
				 "the key is no public key or certificate in PEM, and no JWK; give "
				 "a shared secret as the secret");
	return 0;
}

void key_free(struct key *key)
{
	EVP_PKEY_free(key->public);
	buffer_free(&key->secret);
	json_decref(key->jwk);
}

const char *key_type(const EVP_PKEY *key)
{
	static char text[80];
	char curve[64] = "";

	if (EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448"))
		return EVP_PKEY_is_a(key, "ED448") ? "Ed448" : "Ed25519";
	if (!EVP_PKEY_is_a(key, "EC"))
		return EVP_PKEY_get0_type_name(key) ?: "unknown";
	EVP_PKEY_get_group_name(key, curve, sizeof(curve), NULL);
	snprintf(text, sizeof(text), "EC %s", EC_curve_nid2nist(OBJ_txt2nid(curve)) ?: curve);
	return text;
}
