#include "api/programs/egress/link/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "api/model/json_values.h"
#include "api/programs/common/issue.h"
#include "lib/base/clock.h"
#include "lib/base/crc32c.h"
#include "lib/net/cidr.h"

#define LEAF_DAYS 30
#define LEAF_KEPT_MS (24 * 3600 * 1000)
#define LEAVES 1024
#define READ_AHEAD (64 * KIB)
#define HTTP1 "\x08http/1.1"
#define HTTP2 "\x02h2"

static struct {
	json_t *pems;
	SSL_CTX *for_guests, *for_servers;
	struct pair ca;
	EVP_PKEY *leaf_key;
	struct leaf {
		char *host;
		X509 *certificate;
		uint64_t expires_ns;
	} leaves[LEAVES];
} state;

void tls_init(const json_t *setup)
{
	state.pems = json_pick(setup, (const char *const[]){ "ca", "key", "roots", NULL });
}

static BIO *open_pem(const char *field)
{
	return BIO_new_mem_buf(text_field(state.pems, field), -1);
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context)
		abort();
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	/* HTTP has its own framing to show what was cut short. */
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
					     SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context,
			 SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_read_ahead(context, 1);
	SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
	/* The quickest of TLS 1.3's, where the CPU has AES. */
	SSL_CTX_set_ciphersuites(
		context,
		"TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
	return context;
}

static int choose_protocol(SSL *tls, const uint8_t **chosen, uint8_t *chosen_len,
			   const uint8_t *offered, unsigned offered_len, void *unused)
{
	const char *wanted = SSL_get_app_data(tls);

	if (!memmem(offered, offered_len, wanted, strlen(wanted)))
		return SSL_TLSEXT_ERR_NOACK;
	*chosen = (const uint8_t *)wanted + 1;
	*chosen_len = *wanted;
	return SSL_TLSEXT_ERR_OK;
}

static void prepare_for_guests(void)
{
	BIO *certificate = open_pem("ca"), *key = open_pem("key");

	state.ca = (struct pair){ PEM_read_bio_X509(certificate, NULL, NULL, NULL),
				  PEM_read_bio_PrivateKey(key, NULL, NULL, "") };
	BIO_free(certificate);
	BIO_free(key);
	state.leaf_key = EVP_EC_gen("P-256");
	state.for_guests = new_context(TLS_server_method());
	SSL_CTX_set_alpn_select_cb(state.for_guests, choose_protocol, NULL);
}

static void prepare_for_servers(void)
{
	BIO *roots = open_pem("roots");

	state.for_servers = new_context(TLS_client_method());
	SSL_CTX_set_verify(state.for_servers, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_default_verify_paths(state.for_servers);
	for (X509 *root; (root = PEM_read_bio_X509_AUX(roots, NULL, NULL, NULL)); X509_free(root))
		X509_STORE_add_cert(SSL_CTX_get_cert_store(state.for_servers), root);
	BIO_free(roots);
	ERR_clear_error();
}

static bool is_address(const char *host)
{
	struct error ignored;
	struct cidr address;

	return cidr_parse(host, &address, &ignored) == 0;
}

/* With all that the strictest clients ask for, such as Python since 3.13. */
static X509 *issue_leaf(const char *host)
{
	autofree char *name = xasprintf("%s:%s", is_address(host) ? "IP" : "DNS", host);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid" },
		{ NID_subject_alt_name, name },
		{ 0 },
	};
	struct pair leaf = { .key = state.leaf_key };

	if (state.ca.certificate && state.ca.key && state.leaf_key &&
	    issue_certificate(&leaf, &state.ca, "Sandboxer egress", LEAF_DAYS, extensions))
		return leaf.certificate;
	X509_free(leaf.certificate);
	return NULL;
}

/* The name that it is kept under is the sandbox's too, or one could tell what another has reached.
 */
static X509 *leaf_for(const char *owner, const char *host)
{
	autofree char *key = xasprintf("%s %s", owner, host);
	struct leaf *leaf = &state.leaves[crc32c(key, strlen(key)) % LEAVES];

	if (!leaf->certificate || !text_equal(leaf->host, key) ||
	    leaf->expires_ns < clock_wall_ns()) {
		free(leaf->host);
		X509_free(leaf->certificate);
		*leaf = (struct leaf){ xstrdup(key), issue_leaf(host),
				       clock_wall_ns() + LEAF_KEPT_MS * NS_PER_MS };
	}
	return leaf->certificate;
}

static SSL *abandon(SSL *tls)
{
	SSL_free(tls);
	ERR_clear_error();
	return NULL;
}

SSL *tls_towards_guest(int fd, const char *id, const char *host, bool speaks_http2)
{
	if (!state.for_guests)
		prepare_for_guests();

	X509 *leaf = leaf_for(id, host);
	SSL *tls = SSL_new(state.for_guests);

	if (!leaf || !tls || !SSL_set_fd(tls, fd) ||
	    !SSL_use_cert_and_key(tls, leaf, state.leaf_key, NULL, 1))
		return abandon(tls);
	SSL_set_app_data(tls, (char *)(speaks_http2 ? HTTP2 : HTTP1));
	SSL_set_accept_state(tls);
	return tls;
}

static bool expect_host(SSL *tls, const char *host)
{
	X509_VERIFY_PARAM *checks = SSL_get0_param(tls);

	X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	if (is_address(host))
		return X509_VERIFY_PARAM_set1_ip_asc(checks, host);
	return X509_VERIFY_PARAM_set1_host(checks, host, 0) && SSL_set_tlsext_host_name(tls, host);
}

SSL *tls_towards_server(int fd, const char *host, bool offers_http1, bool offers_http2)
{
	const char *offer = !offers_http2 ? HTTP1 : offers_http1 ? HTTP2 HTTP1 : HTTP2;

	if (!state.for_servers)
		prepare_for_servers();

	SSL *tls = SSL_new(state.for_servers);

	if (!tls || !SSL_set_fd(tls, fd) || !expect_host(tls, host) ||
	    SSL_set_alpn_protos(tls, (const uint8_t *)offer, strlen(offer)) != 0)
		return abandon(tls);
	SSL_set_connect_state(tls);
	return tls;
}

bool tls_has_chosen_http2(const SSL *tls)
{
	const uint8_t *name;
	unsigned len;

	SSL_get0_alpn_selected(tls, &name, &len);
	return len == 2 && memcmp(name, "h2", len) == 0;
}

const char *tls_fault_of_certificate(const SSL *tls)
{
	long result = SSL_get_verify_result(tls);

	return result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
}
