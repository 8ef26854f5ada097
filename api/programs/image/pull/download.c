#include "api/programs/image/pull/download.h"

#include <inttypes.h>

#include "api/programs/image/base/options.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/home/home.h"
#include "lib/net/destination.h"

#define COMPLAINT_MAX (64 * KIB)
#define STALL_BYTES_PER_SECOND 1024L
#define CHALLENGE_HEADERS_MAX 8

struct exchange {
	CURL *curl;
	struct download *download;
	uint64_t body_bytes;
	uint64_t resumed_at;
	bool sink_failed;
	struct error *err;
	char curl_error[CURL_ERROR_SIZE];
};

bool download_succeeded(const struct download *download)
{
	return download->status == 200 || download->status == 206;
}

static size_t receive_body(char *data, size_t one, size_t len, void *context)
{
	struct exchange *exchange = context;
	struct download *download = exchange->download;
	struct sink *sink = download->sink;

	curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &download->status);
	if (!download_succeeded(download)) {
		buffer_append(&download->complaint, data, len);
		return download->complaint.len > COMPLAINT_MAX ? 0 : len;
	}
	/* A server may ignore the range, and start again from the beginning. */
	uint64_t at = exchange->body_bytes + (download->status == 206 ? exchange->resumed_at : 0);
	size_t known = MIN(len, sink->written - at);

	exchange->body_bytes += len;
	exchange->sink_failed =
		sink->write(sink->context, data + known, len - known, exchange->err) < 0;
	sink->written += len - known;
	return exchange->sink_failed ? 0 : len;
}

static void add_header(struct curl_slist **headers, const char *name, const char *value)
{
	if (!value)
		return;
	autofree char *line = xasprintf("%s: %s", name, value);

	*headers = curl_slist_append(*headers, line);
}

static void set_options(struct exchange *exchange, const char *url)
{
	CURL *curl = exchange->curl;
	const char *certificates = nonempty_variable("SSL_CERT_FILE");
	autofree char *range = xasprintf("%" PRIu64 "-", exchange->resumed_at);

	curl_easy_reset(curl);
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "sandboxer/" SANDBOXER_VERSION);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)STALL_SECONDS_MAX);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS_MAX);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SECOND);
	curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->curl_error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
	if (exchange->resumed_at)
		curl_easy_setopt(curl, CURLOPT_RANGE, range);
	if (certificates)
		curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
}

static const char *header_of(CURL *curl, const char *name, size_t index)
{
	struct curl_header *header;

	return curl_easy_header(curl, name, index, CURLH_HEADER, -1, &header) ? NULL
									      : header->value;
}

static bool is_busy(long status)
{
	return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

static void read_headers(CURL *curl, struct download *download)
{
	curl_off_t retry_after = 0;
	const char *value;

	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
	download->setback = (struct setback){ .may_pass = is_busy(download->status),
					      .retry_after_s = MAX(retry_after, 0) };
	/* Only the server that we asked has a say in this. */
	if (!download->redirected)
		digest_parse(header_of(curl, "Docker-Content-Digest", 0), &download->stated_digest);
	for (size_t i = 0;
	     i < CHALLENGE_HEADERS_MAX && (value = header_of(curl, "WWW-Authenticate", i)); i++)
		challenge_parse(&download->challenge, value);
}

static struct setback setback_of(CURLcode code, const struct download *download)
{
	switch (code) {
	case CURLE_OPERATION_TIMEDOUT:
		return (struct setback){ .may_pass = true, .is_stall = true };
	case CURLE_PARTIAL_FILE:
	case CURLE_RECV_ERROR:
	case CURLE_SEND_ERROR:
	case CURLE_GOT_NOTHING:
	case CURLE_HTTP2:
	case CURLE_HTTP2_STREAM:
		return (struct setback){ .may_pass = true };
	default:
		/* A server that has sent a part is restarting. Otherwise the name is likely wrong.
		 */
		return (struct setback){ .may_pass = code == CURLE_COULDNT_CONNECT &&
						     download->sink->written };
	}
}

static const char *remedy_for(CURLcode code)
{
	switch (code) {
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		return "add the registry's certificate authority to the system's";
	case CURLE_SSL_CONNECT_ERROR:
		return "if the registry has no TLS, use --plain-http";
	default:
		return "check the registry's name and the network, and try again";
	}
}

static int exchange_once(CURL *curl, struct download *download, const char *url, struct error *err)
{
	struct exchange exchange = { .curl = curl,
				     .download = download,
				     .resumed_at = download->sink->written,
				     .err = err };
	struct curl_slist *headers = NULL;
	bool is_refused = false;

	if (url_check(url, download->plain_http, err) < 0)
		return -1;
	download_free(download);
	download->origin = url_origin(url);
	set_options(&exchange, url);
	add_header(&headers, "Accept", download->accept);
	add_header(&headers, "Authorization",
		   text_or_null(text_field(download->authorizations, download->origin)));
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);

	CURLcode code =
		reach_perform(download->reach, curl, url,
			      text_equal(download->origin, download->registry_origin), &is_refused);

	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, NULL);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
	curl_slist_free_all(headers);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &download->status);
	if (exchange.sink_failed)
		return -1;
	if (code == CURLE_OK || download->complaint.len > COMPLAINT_MAX) {
		read_headers(curl, download);
		return 0;
	}
	/* The host alone: the rest of a redirect's URL is often a secret. */
	autofree char *host = url_part(url, CURLUPART_HOST);

	if (is_refused)
		return error_set(err, 0, "%.100s: " DESTINATION_REFUSED, host);
	download->handshake_failed = code == CURLE_SSL_CONNECT_ERROR && !download->redirected;
	download->setback = setback_of(code, download);
	return error_set(err, 0, "%.100s: %s; %s", host,
			 *exchange.curl_error ? exchange.curl_error : curl_easy_strerror(code),
			 remedy_for(code));
}

int download_run(CURL *curl, struct download *download, struct error *err)
{
	autofree char *url = xstrdup(download->url);

	for (unsigned hops = 0; hops <= REDIRECTS_MAX; hops++) {
		const char *next = NULL;

		if (exchange_once(curl, download, url, err) < 0)
			return -1;
		curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
		if (!next)
			return 0;
		free(url);
		url = xstrdup(next);
		download->redirected = true;
	}
	return error_set(err, 0, "over %d redirects; check the registry's settings", REDIRECTS_MAX);
}

void download_free(struct download *download)
{
	buffer_free(&download->complaint);
	challenge_free(&download->challenge);
	free(download->origin);
}
