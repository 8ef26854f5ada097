#include "api/proxy/certificate.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "api/daemon.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"

#define CHECK_INTERVAL_MS 2000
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

SSL_CTX *certificate_get(void *daemon)
{
	static SSL_CTX *current;
	static struct buffer last_read;
	static uint64_t next_check_ns;
	autobuffer struct buffer pem = { 0 };
	struct error err;

	if (clock_ms_until(next_check_ns))
		return current;
	next_check_ns = clock_deadline(CHECK_INTERVAL_MS);

	autoclose int fd = helper_read_certificate(&((struct daemon *)daemon)->host.helper, &err);

	if (fd >= 0)
		read_to_end(fd, &pem, SIZE_MAX / 2);
	if (current && pem.len == last_read.len &&
	    memcmp(buffer_text(&pem), buffer_text(&last_read), pem.len) == 0)
		return current;
	buffer_free(&last_read);
	buffer_append(&last_read, pem.data, pem.len);

	SSL_CTX *fresh = fd < 0 ? NULL : certificate_load(&pem, &err);

	if (!fresh) {
		log_line("the TLS certificate stays as it was: %s", err.text);
		return current;
	}
	if (current)
		log_line("the TLS certificate has been replaced");
	SSL_CTX_free(current);
	return current = fresh;
}
