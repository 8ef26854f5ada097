#include "api/gateway/access.h"

#include <openssl/crypto.h>

#include "api/gateway/heads.h"
#include "api/http/headers.h"
#include "api/model/objects/rows.h"

static bool is_token(const char *given, const char *token)
{
	size_t len = strlen(token);

	return given && strnlen(given, len + 1) == len && CRYPTO_memcmp(given, token, len) == 0;
}

static bool has_cookie(const struct http_parser *request, const char *token)
{
	autobuffer struct buffer cookie = { 0 };

	for (const char *name = NULL, *value; http_next_header(request, &name, &value);)
		for (const char *rest = value;
		     strcasecmp(name, "Cookie") == 0 && head_next_item(&rest, ';', &cookie);)
			if (is_token(text_after(buffer_text(&cookie), TOKEN_COOKIE "="), token))
				return true;
	return false;
}

/* Other sandboxes' pages are on the same site, so SameSite does not keep the cookie from them. */
static bool comes_from_own_page(const struct http_parser *request)
{
	const char *origin = http_header(request, "Origin");
	const char *site = http_header(request, "Sec-Fetch-Site");
	const char *destination = http_header(request, "Sec-Fetch-Dest");

	if (site && text_equal(site, "same-origin"))
		return true;
	if (origin)
		return strcasecmp(text_after(origin, "https://") ?: "",
				  http_header(request, "Host")) == 0;
	/* A link may lead here from anywhere. A script, an image or a frame may not. */
	return !site || text_equal(site, "none") ||
	       (destination && text_equal(destination, "document"));
}

static bool has_in_url(const struct http_parser *request, const char *token)
{
	const char *rest = strchr(buffer_text(&request->target), '?');
	autobuffer struct buffer name = { 0 }, value = { 0 };

	while (query_next(&rest, &name, &value))
		if (text_equal(buffer_text(&name), PORT_TOKEN_PARAMETER) &&
		    is_token(buffer_text(&value), token))
			return true;
	return false;
}

enum access access_judge(const struct http_parser *request, const char *token)
{
	if (is_token(http_header(request, TOKEN_HEADER), token) ||
	    is_token(http_header(request, "E2B-Traffic-Access-Token"), token) ||
	    is_token(head_bearer(request), token))
		return ACCESS_GRANTED;
	if (has_in_url(request, token))
		return ACCESS_BY_URL;
	if (!has_cookie(request, token))
		return ACCESS_NO_TOKEN;
	return comes_from_own_page(request) ? ACCESS_GRANTED : ACCESS_OTHER_ORIGIN;
}

bool access_wakes(const struct http_parser *request, const struct port_row *port)
{
	return port->wakes &&
	       (port->is_public || access_judge(request, port->token) != ACCESS_NO_TOKEN);
}
