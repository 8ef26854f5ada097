#include "api/proxy/access.h"

#include <openssl/crypto.h>

#include "api/http/query.h"
#include "api/proxy/heads.h"
#include "lib/base/text.h"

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

enum access access_judge(const struct http_parser *request, const char *token)
{
	const char *authorization = http_header(request, "Authorization") ?: "";
	autobuffer struct buffer in_url = { 0 };

	if (is_token(http_header(request, TOKEN_HEADER), token) ||
	    (strncasecmp(authorization, "Bearer ", 7) == 0 && is_token(authorization + 7, token)))
		return ACCESS_GRANTED;
	if (query_bytes(buffer_text(&request->target), TOKEN_PARAMETER, &in_url) &&
	    is_token(buffer_text(&in_url), token))
		return ACCESS_BY_URL;
	if (!has_cookie(request, token))
		return ACCESS_NO_TOKEN;
	return comes_from_own_page(request) ? ACCESS_GRANTED : ACCESS_OTHER_ORIGIN;
}
