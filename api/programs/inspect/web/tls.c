/* One TLS handshake, after which nothing is sent. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "api/programs/inspect/web/certificates.h"
#include "api/programs/inspect/web/site.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/net/cidr.h"

/* libcurl makes the connection, so that the node's rules apply. */
static int connect_to(struct site *site)
{
	curl_socket_t fd = CURL_SOCKET_BAD;

	curl_url_set(site->url, CURLUPART_SCHEME, "http", 0);
	curl_url_set(site->url, CURLUPART_PORT, site->port, 0);
	curl_easy_setopt(site->curl, CURLOPT_CONNECT_ONLY, 1L);
	if (site_reach(site))
		curl_easy_getinfo(site->curl, CURLINFO_ACTIVESOCKET, &fd);
	return fd;
}

/* It offers what is outdated too, so that a server which has nothing better can be described. */
static SSL *new_client(int fd, const char *host)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	struct error ignored;

	SSL_CTX_set_security_level(context, 0);
	SSL_CTX_set_min_proto_version(context, TLS1_VERSION);

	SSL *ssl = SSL_new(context);
	autofree char *name = xstrdup(host);

	SSL_CTX_free(context);
	SSL_set_fd(ssl, fd);
	if (cidr_parse(host, &(struct cidr){ 0 }, &ignored) < 0)
		SSL_set_tlsext_host_name(ssl, name);
	return ssl;
}

/* It concludes the report if it gives false. */
static bool shake_hands(struct inspection *inspection, SSL *ssl)
{
	int result, state;

	ERR_clear_error();
	while ((result = SSL_connect(ssl)) != 1) {
		state = SSL_get_error(ssl, result);
		if ((state != SSL_ERROR_WANT_READ && state != SSL_ERROR_WANT_WRITE) ||
		    wait_for_fd(SSL_get_fd(ssl), state == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT,
				inspection->deadline_ns) < 0)
			break;
	}
	if (result == 1)
		return true;

	unsigned long code = ERR_peek_error();

	if (state == SSL_ERROR_SSL && ERR_GET_REASON(code) != SSL_R_UNEXPECTED_EOF_WHILE_READING)
		report_conclude(inspection->report, NEGATIVE,
				"the server answers, but makes no TLS handshake: %s",
				ERR_reason_error_string(code) ?: "for no reason that is known");
	else
		report_conclude(inspection->report, PROBE_FAILED, "the handshake %s",
				state == SSL_ERROR_WANT_READ || state == SSL_ERROR_WANT_WRITE
					? "timed out"
					: "was cut off");
	return false;
}

static int judge(json_t *report, SSL *ssl, X509_STORE *trusted, const char *host)
{
	STACK_OF(X509) *chain = SSL_get_peer_cert_chain(ssl);

	report_add(report, "version", json_string(SSL_get_version(ssl)));
	report_add(report, "cipher",
		   json_string(SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl))));
	if (sk_X509_num(chain) < 1)
		return report_conclude(report, NEGATIVE, "the server shows no certificate");

	X509 *own = sk_X509_value(chain, 0);
	const char *fault = certificates_find_fault(trusted, chain, host);
	json_t *described = json_array();

	for (int i = 0; i < sk_X509_num(chain); i++)
		json_array_append_new(described, certificate_to_json(sk_X509_value(chain, i)));
	report_add(report, "valid", json_boolean(!fault));
	report_add(report, "names", certificate_names(own));
	report_add(report, "expiresAt",
		   json_incref(json_object_get(json_array_get(described, 0), "notAfter")));
	report_add(report, "daysLeft", json_integer(certificate_days_left(own)));
	report_add(report, "chain", described);
	if (fault)
		return report_conclude(report, NEGATIVE, "the certificate is not valid for %s: %s",
				       host, fault);
	if (SSL_version(ssl) < TLS1_2_VERSION)
		return report_conclude(report, NEGATIVE,
				       "the server chose %s, which browsers refuse",
				       SSL_get_version(ssl));
	return report_conclude(report, POSITIVE, "%s, with a certificate that is valid for %s",
			       SSL_get_version(ssl), host);
}

static void probe(struct site *site, X509_STORE *trusted)
{
	/* Without an IPv6 address's brackets, or a dot at the end. */
	const char *start = site->host + (*site->host == '[');
	size_t len = strcspn(start, "]");
	autofree char *host = xstrndup(start, len - (len && start[len - 1] == '.'));
	int fd = connect_to(site);

	if (fd < 0)
		return;

	SSL *ssl = new_client(fd, host);

	if (shake_hands(site->inspection, ssl))
		judge(site->inspection->report, ssl, trusted, host);
	SSL_free(ssl);
}

int inspect_tls(struct inspection *inspection, struct error *err)
{
	autosite struct site site = { 0 };

	if (site_open(&site, inspection, text_field(inspection->input, "url"), err) < 0)
		return -1;
	if (!site.is_https)
		return error_set(err, 0, "give a URL that starts with https://");

	X509_STORE *trusted = certificates_trusted(text_field(inspection->input, "ca"));

	if (!trusted)
		return error_set(err, 0, "\"ca\" holds no certificate in PEM");
	probe(&site, trusted);
	X509_STORE_free(trusted);
	return 0;
}
