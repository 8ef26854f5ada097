#include "api/programs/common/issue.h"

#include "lib/base/random.h"

#define DAY (24L * 3600)

bool issue_certificate(struct pair *pair, const struct pair *issuer, const char *title, long days,
		       const struct extension *extension)
{
	X509 *made = pair->certificate = X509_new();
	X509V3_CTX context = { 0 };
	char name[64];
	uint64_t serial;

	random_bytes(&serial, sizeof(serial));
	snprintf(name, sizeof(name), "%s %08x", title, (unsigned)serial);
	pair->key = pair->key ?: EVP_EC_gen("P-256");

	bool is_whole = pair->key && X509_set_version(made, X509_VERSION_3) &&
			ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
			X509_gmtime_adj(X509_getm_notBefore(made), -DAY) &&
			X509_gmtime_adj(X509_getm_notAfter(made), days * DAY) &&
			X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
						   (uint8_t *)name, -1, -1, 0) &&
			X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate)) &&
			X509_set_pubkey(made, pair->key);

	X509V3_set_ctx(&context, issuer->certificate, made, NULL, NULL, 0);
	for (; is_whole && extension->id; extension++) {
		X509_EXTENSION *added =
			X509V3_EXT_conf_nid(NULL, &context, extension->id, extension->value);

		is_whole = X509_add_ext(made, added, -1);
		X509_EXTENSION_free(added);
	}
	return is_whole && X509_sign(made, issuer->key, EVP_sha256());
}
