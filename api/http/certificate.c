#include "api/http/certificate.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <stdbool.h>

#define CIPHERS_OF_TLS_1_2 "ECDHE+AESGCM:ECDHE+CHACHA20"

static bool use_chain(SSL_CTX *context, const struct buffer *pem)
{
	BIO *text = BIO_new_mem_buf(buffer_text(pem), pem->len);
	X509 *leaf = PEM_read_bio_X509(text, NULL, NULL, NULL);
	bool is_used = leaf && SSL_CTX_use_certificate(context, leaf) == 1;

	X509_free(leaf);
	for (X509 *issuer; is_used && (issuer = PEM_read_bio_X509(text, NULL, NULL, NULL));
	     X509_free(issuer))
		is_used = SSL_CTX_add1_chain_cert(context, issuer) == 1;
	BIO_free(text);
	return is_used;
}

/* With an empty passphrase, or OpenSSL would ask a terminal for one. */
static bool use_key(SSL_CTX *context, const struct buffer *pem)
{
	BIO *text = BIO_new_mem_buf(buffer_text(pem), pem->len);
	EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
	bool is_used = key && SSL_CTX_use_PrivateKey(context, key) == 1 &&
		       SSL_CTX_check_private_key(context) == 1;

	EVP_PKEY_free(key);
	BIO_free(text);
	return is_used;
}

SSL_CTX *certificate_load(const struct buffer *pem, struct error *err)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	const char *fault = !context ? "OpenSSL cannot start"
			    : !use_chain(context, pem)
				    ? "there is no usable certificate in PEM form"
			    : !use_key(context, pem) ? "the key is not the certificate's, or is "
						       "not in PEM form without a passphrase"
						     : NULL;

	ERR_clear_error();
	if (fault) {
		SSL_CTX_free(context);
		error_set(err, 0, "%s", fault);
		return NULL;
	}
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_cipher_list(context, CIPHERS_OF_TLS_1_2);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets need no memory */
	return context;
}
