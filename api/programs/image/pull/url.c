#include "api/programs/image/pull/url.h"

#include <arpa/inet.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

char *url_part(const char *url, CURLUPart part)
{
	CURLU *parsed = curl_url();
	char *text = NULL;

	if (curl_url_set(parsed, CURLUPART_URL, url, CURLU_DISALLOW_USER) == CURLUE_OK)
		curl_url_get(parsed, part, &text, CURLU_DEFAULT_PORT);
	curl_url_cleanup(parsed);

	char *copy = xstrdup(text ?: "");

	curl_free(text);
	return copy;
}

char *url_origin(const char *url)
{
	autofree char *scheme = url_part(url, CURLUPART_SCHEME);
	autofree char *host = url_part(url, CURLUPART_HOST), *port = url_part(url, CURLUPART_PORT);

	return text_lowered(xasprintf("%s://%s:%s", scheme, host, port));
}

bool url_is_loopback(const char *url)
{
	autofree char *host = url_part(url, CURLUPART_HOST);
	struct in_addr address;

	if (inet_pton(AF_INET, host, &address) == 1)
		return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]");
}

int url_check(const char *url, enum plain_http plain_http, struct error *err)
{
	autofree char *scheme = url_part(url, CURLUPART_SCHEME);
	autofree char *host = url_part(url, CURLUPART_HOST);

	if (text_equal(scheme, "https"))
		return 0;
	if (!text_equal(scheme, "http"))
		return error_set(err, 0,
				 "an address is not a valid http or https URL; check the "
				 "reference and the registry's settings");
	if (plain_http == PLAIN_HTTP_ANYWHERE ||
	    (plain_http == PLAIN_HTTP_ON_LOOPBACK && url_is_loopback(url)))
		return 0;
	return error_set(err, 0,
			 "the registry points to %.100s over plain HTTP; allow that with "
			 "--plain-http if you trust the network",
			 host);
}
