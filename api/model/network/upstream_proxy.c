#include "api/model/network/upstream_proxy.h"

#include <fcntl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

int upstream_proxy_parse(const char *url, struct place *place, struct error *err)
{
	const char *host = strstr(url, "://") ? text_after(url, "http://") : url;
	size_t len = host ? strcspn(host, "/") : 0;

	if (strchr(url, '@'))
		return error_set(
			err, 0,
			"other users could read a password here; put USER:PASSWORD in a file, and "
			"name that with upstream-login");
	if (!host || (host[len] && host[len + 1]) || place_parse(host, len, place, err) < 0 ||
	    !place->port || place->port != place->last_port || *place->name == '*')
		return error_set(err, 0,
				 "give a URL with a port, like http://proxy.example.com:3128");
	return 0;
}

char *upstream_proxy_read_login(const char *path, struct error *err)
{
	autobuffer struct buffer bytes = { 0 };

	if (read_file_at(AT_FDCWD, path, &bytes, KIB) < 0) {
		error_set(err, errno, "read %s, of at most 1 KiB", path);
		return NULL;
	}

	const char *text = buffer_text(&bytes);
	autofree char *copy = xstrdup(text_after(text, BYTE_ORDER_MARK) ?: text);
	const char *login = text_trimmed(copy);

	if (strlen(text) == bytes.len && strchr(login, ':') && !strpbrk(login, "\r\n"))
		return xstrdup(login);
	error_set(err, 0, "%s must be one line of USER:PASSWORD, in UTF-8", path);
	return NULL;
}

char *upstream_proxy_header(const struct upstream_proxy *proxy)
{
	autobuffer struct buffer encoded = { 0 };

	if (!proxy->login)
		return xstrdup("");
	base64_encode(&encoded, proxy->login, strlen(proxy->login));
	return xasprintf("Proxy-Authorization: Basic %s\r\n", encoded.data);
}
