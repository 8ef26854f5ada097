/* A server's certificates: what they say, and whether they are to be trusted. */
#pragma once

#include <openssl/x509.h>

#include "lib/base/fields.h"

json_t *certificate_to_json(X509 *certificate);
/* The host names and addresses that it is for. */
json_t *certificate_names(X509 *certificate);
/* Negative once it has expired. */
int certificate_days_left(const X509 *certificate);

/* Those in pem, or for "" the system's. NULL if pem has none. */
X509_STORE *certificates_trusted(const char *pem);
/* Gives what is wrong with the chain, which starts with the host's own, or NULL. */
const char *certificates_find_fault(X509_STORE *trusted, STACK_OF(X509) * chain, const char *host);
