#include "api/front/v1/cookie.h"

#include <inttypes.h>

#include "api/core/callers.h"
#include "api/http/headers.h"

#define CSRF_HEADER "X-Sandboxer-Csrf"
/* With the port in its name, so that two daemons on one host do not replace each other's. */
#define COOKIE "__Host-sandboxer-%u="

int cookie_find_caller(struct core *core, const struct exchange *exchange, unsigned port,
		       struct caller *caller, struct error *err)
{
	const char *csrf = http_header(&exchange->request, CSRF_HEADER), *cookie;
	const char *cookies = http_header(&exchange->request, "Cookie");
	autofree char *name = xasprintf(COOKIE, port);
	autobuffer struct buffer item = { 0 };
	struct pass_row pass;

	while (csrf && head_next_item(&cookies, ';', &item)) {
		if (!(cookie = text_after(buffer_text(&item), name)))
			continue;
		autofree char *secret = sign_in_secret(cookie, csrf, port);

		return caller_from_pass(core, PASS_SIGNED_IN, secret, &pass, caller, err);
	}
	return 0;
}

void cookie_set(unsigned port, const char *value, uint64_t seconds, struct buffer *headers)
{
	buffer_printf(headers,
		      "Set-Cookie: " COOKIE
		      "%s; Path=/; Secure; HttpOnly; SameSite=Strict; Max-Age=%" PRIu64 "\r\n",
		      port, value, seconds);
}

void cookie_remove(unsigned port, struct buffer *headers)
{
	cookie_set(port, "", 0, headers);
}
