#include "api/programs/inspect/web/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "api/programs/inspect/token/keys.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/printable.h"
#include "lib/net/cidr.h"

/* 112 bits of security: no RSA below 2048 bits, and no SHA-1. */
#define STRENGTH_LEVEL 2

static json_t *name_to_json(const X509_NAME *name)
{
	BIO *text = BIO_new(BIO_s_mem());
	char *data = NULL;

	X509_NAME_print_ex(text, name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);

	long len = BIO_get_mem_data(text, &data);
	json_t *value = json_from_bytes(data ?: "", len);

	BIO_free(text);
	return value;
}

static json_t *date_to_json(const ASN1_TIME *time)
{
	char text[CLOCK_TEXT_SIZE];
	struct tm parts;

	return ASN1_TIME_to_tm(time, &parts) == 1 &&
			       strftime(text, sizeof(text), "%4Y-%m-%dT%TZ", &parts)
		       ? json_string(text)
		       : NULL;
}

static json_t *fingerprint_to_json(const X509 *certificate)
{
	autobuffer struct buffer hex = { 0 };
	uint8_t digest[EVP_MAX_MD_SIZE];
	unsigned len = 0;

	X509_digest(certificate, EVP_sha256(), digest, &len);
	for (unsigned i = 0; i < len; i++)
		buffer_printf(&hex, "%02x", digest[i]);
	return json_string(buffer_text(&hex));
}

json_t *certificate_to_json(X509 *certificate)
{
	const EVP_PKEY *key = X509_get0_pubkey(certificate);

	return json_pack("{so so so* so* ss si ss so}", "subject",
			 name_to_json(X509_get_subject_name(certificate)), "issuer",
			 name_to_json(X509_get_issuer_name(certificate)), "notBefore",
			 date_to_json(X509_get0_notBefore(certificate)), "notAfter",
			 date_to_json(X509_get0_notAfter(certificate)), "keyType",
			 key ? key_type(key) : "unknown", "keyBits",
			 key ? EVP_PKEY_get_bits(key) : 0, "signature",
			 OBJ_nid2ln(X509_get_signature_nid(certificate)) ?: "unknown", "sha256",
			 fingerprint_to_json(certificate));
}

json_t *certificate_names(X509 *certificate)
{
	GENERAL_NAMES *all = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
	json_t *names = json_array();

	for (int i = 0, type; i < sk_GENERAL_NAME_num(all); i++) {
		const ASN1_STRING *value =
			GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all, i), &type);

		if (type != GEN_DNS && type != GEN_IPADD)
			continue;

		autofree char *name = printable_bytes((const char *)value->data, value->length);
		struct cidr address = cidr_from_bytes(value->data, value->length);

		json_array_append_new(names, json_string(type == GEN_IPADD && address.family
								 ? cidr_text(&address)
								 : name));
	}
	GENERAL_NAMES_free(all);
	return names;
}

int certificate_days_left(const X509 *certificate)
{
	int days = 0, seconds = 0;

	ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(certificate));
	return days - (seconds < 0);
}

X509_STORE *certificates_trusted(const char *pem)
{
	X509_STORE *store = X509_STORE_new();
	BIO *text = BIO_new_mem_buf(pem, -1);
	bool has_any = !*pem && X509_STORE_set_default_paths(store) == 1;

	for (X509 *issuer; (issuer = PEM_read_bio_X509(text, NULL, NULL, "")); X509_free(issuer))
		has_any |= X509_STORE_add_cert(store, issuer) == 1;
	BIO_free(text);
	if (has_any)
		return store;
	X509_STORE_free(store);
	return NULL;
}

const char *certificates_find_fault(X509_STORE *trusted, STACK_OF(X509) * chain, const char *host)
{
	X509_STORE_CTX *context = X509_STORE_CTX_new();

	X509_STORE_CTX_init(context, trusted, sk_X509_value(chain, 0), chain);
	X509_STORE_CTX_set_default(context, "ssl_server");

	X509_VERIFY_PARAM *demands = X509_STORE_CTX_get0_param(context);

	X509_VERIFY_PARAM_set_auth_level(demands, STRENGTH_LEVEL);
	X509_VERIFY_PARAM_set_hostflags(demands, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT |
							 X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);

	bool is_good = (X509_VERIFY_PARAM_set1_ip_asc(demands, host) == 1 ||
			X509_VERIFY_PARAM_set1_host(demands, host, 0) == 1) &&
		       X509_verify_cert(context) == 1;
	int code = X509_STORE_CTX_get_error(context);

	X509_STORE_CTX_free(context);
	return is_good ? NULL : X509_verify_cert_error_string(code ?: X509_V_ERR_UNSPECIFIED);
}
