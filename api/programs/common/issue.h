/* Certificates that the node issues. */
#pragma once

#include <openssl/x509v3.h>
#include <stdbool.h>

struct pair {
	X509 *certificate;
	EVP_PKEY *key;
};

struct extension {
	int id;
	const char *value;
};

/*
 * Gives pair a certificate, and a key unless it has one. issuer may be pair itself. The extensions
 * end with an empty one, and their values are in the form of OpenSSL's config files.
 */
bool issue_certificate(struct pair *pair, const struct pair *issuer, const char *title, long days,
		       const struct extension *extension);
