#include "api/http/origin.h"

char *origin_of_server(const struct exchange *exchange)
{

	const char *host = http_header(&exchange->request, "Host") ?: "";
	const char *forwarded = http_header(&exchange->request, "X-Forwarded-Proto") ?: "";
	bool is_secure = exchange_is_tls(exchange) || text_equal(forwarded, "https");

	if (!text_is_name(host, 260, ".-_:[]"))
		return NULL;
	return xasprintf("%s://%s", is_secure ? "https" : "http", host);
}

bool origin_is_foreign(const struct exchange *exchange)
{
	const char *origin = http_header(&exchange->request, "Origin");
	autofree char *own = origin ? origin_of_server(exchange) : NULL;

	return origin && (!own || strcasecmp(origin, own) != 0);
}
