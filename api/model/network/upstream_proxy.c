#include "api/model/network/upstream_proxy.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/proto/url.h"

static char *login_line(const char *text, size_t len)
{
	autobuffer struct buffer pair = { 0 }, encoded = { 0 };

	if (!len)
		return xstrdup("");
	url_unescape(&pair, text, len, false);
	base64_encode(&encoded, pair.data, pair.len);
	return xasprintf("Proxy-Authorization: Basic %s\r\n", encoded.data);
}

int upstream_proxy_parse(const char *url, struct upstream_proxy *proxy, struct error *err)
{
	const char *start = strstr(url, "://") ? text_after(url, "http://") : url;
	const char *sign = start ? strrchr(start, '@') : NULL, *host = sign ? sign + 1 : start;
	size_t len = host ? strcspn(host, "/") : 0;
	struct place *place = &proxy->place;

	if (!host || (host[len] && host[len + 1]) || place_parse(host, len, place, err) < 0 ||
	    !place->port || place->port != place->last_port || *place->name == '*')
		return error_set(err, 0,
				 "give a URL with a port, like http://proxy.example.com:3128 or "
				 "http://USER:PASSWORD@proxy.example.com:3128");
	proxy->login = login_line(start, sign ? sign - start : 0);
	return 0;
}
