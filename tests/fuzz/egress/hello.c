/* The first bytes of a guest's connection. */
#include <openssl/ssl.h>

#include "api/programs/egress/parse/sniff.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

static SSL_CTX *context;

static int note_name(SSL *tls, int *alert, void *name)
{
	const uint8_t *list;
	size_t len;

	if (SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &list, &len) && len > 5)
		buffer_append(name, list + 5, len - 5);
	buffer_append(name, "\n", 1);
	return SSL_CLIENT_HELLO_ERROR;
}

/* If a server reads a ClientHello that we have read, it finds the same name. */
static void compare_with_openssl(const struct input *input, const char *ours)
{
	autobuffer struct buffer theirs = { 0 };
	char spelling[DNS_NAME_MAX + 1] = "";
	uint16_t port;

	SSL_CTX_set_client_hello_cb(context, note_name, &theirs);

	SSL *tls = SSL_new(context);

	SSL_set_bio(tls, BIO_new_mem_buf(input->data, input->len), BIO_new(BIO_s_null()));
	SSL_accept(tls);
	SSL_free(tls);
	if (theirs.len > 1)
		require(sniff_authority(theirs.data, theirs.len - 1, spelling, &port));
	require(!theirs.len || text_equal(spelling, ours));
}

static void run(struct input *input)
{
	struct sniffed whole = sniff(input->data, input->len),
		       half = sniff(input->data, input->len / 2);

	require(!*whole.name || text_is_name(whole.name, DNS_NAME_MAX, "-_.:"));
	/* How it arrives changes nothing. */
	require(!half.protocol ||
		(half.protocol == whole.protocol && text_equal(half.name, whole.name)));
	if (whole.protocol == PROTOCOL_TLS)
		compare_with_openssl(input, whole.name);
}

#define HELLO                                                  \
	"\3\3"                                                 \
	"0123456789abcdef0123456789abcdef\0\0\2\23\1\1\0\0\32" \
	"\0\0\0\15\0\13\0\0\10api.test\0\20\0\5\0\3\2h2"
#define seed(text) (seed_bytes(text, sizeof(text) - 1), seed_finish())

static void make_seeds(void)
{
	require(sniff((const uint8_t *)"\26\3\1\0\111\1\0\0\105" HELLO, 78).offers_http2);
	seed("\26\3\1\0\111\1\0\0\105" HELLO);
	seed("\26\3\1\0\2\1\0\26\3\1\0\107\0\105" HELLO);
	seed("GET / HTTP/1.1\r\nA: b\r\nHost: [2001:db8::1]:80 \r\n\r\n");
	seed("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
}

static void set_up(void)
{
	context = SSL_CTX_new(TLS_server_method());
}

FUZZ_TARGET("hello", run, make_seeds, set_up)
