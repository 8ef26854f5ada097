#include "api/auth/pass.h"

#include <inttypes.h>

#include "api/proxy/heads.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

/* With the port in its name, so that two daemons on one host do not replace each other's. */
#define COOKIE "__Host-sandboxer-%u="
#define COOKIE_ATTRIBUTES "; Path=/; Secure; HttpOnly; SameSite=Strict; Max-Age="

static unsigned port_of(const struct daemon *daemon, const struct exchange *exchange)
{
	return exchange_is_tls(exchange) ? daemon->setup->api_https.port : daemon->setup->api.port;
}

/* With the port, since whoever takes one that the daemon has left hears from its open pages. */
static char *joined_secret(const char *cookie, const char *csrf, unsigned port)
{
	return xasprintf("%s %s %u", cookie, csrf, port);
}

/* A sign-in's link stops being of use long before the sign-in would. */
static uint64_t end_ns(const struct pass_row *pass)
{
	uint64_t link_end_ns = pass->created_ns + NS_PER_S * 60 * PASS_LINK_MINUTES;

	return MIN(pass->expires_ns, pass->kind == PASS_SIGN_IN_LINK ? link_end_ns : UINT64_MAX);
}

int pass_from_secret(struct daemon *daemon, enum pass_kind kind, const char *secret,
		     struct pass_row *pass, struct caller *caller, struct error *err)
{
	uint8_t hash[SECRET_HASH_SIZE];

	secret_hash(secret, hash);

	int found = pass_rows_by_hash(daemon->db, hash, pass, err);

	if (found <= 0)
		return found;
	if (pass->kind != kind || end_ns(pass) <= daemon_now_ns(daemon))
		return 0;
	found = caller_from_key_id(daemon, pass->key_id, caller, err);
	memcpy(caller->pass_id, pass->id, MACHINE_ID_SIZE);
	caller->pass_expires_ns = pass->expires_ns;
	return found;
}

int pass_from_cookie(struct daemon *daemon, const struct exchange *exchange, struct caller *caller,
		     struct error *err)
{
	const char *csrf = http_header(&exchange->request, PASS_CSRF_HEADER), *cookie;
	const char *cookies = http_header(&exchange->request, "Cookie");
	unsigned port = port_of(daemon, exchange);
	autofree char *name = csrf ? xasprintf(COOKIE, port) : NULL;
	autobuffer struct buffer item = { 0 };
	struct pass_row pass;

	while (csrf && head_next_item(&cookies, ';', &item)) {
		if (!(cookie = text_after(buffer_text(&item), name)))
			continue;

		autofree char *secret = joined_secret(cookie, csrf, port);

		return pass_from_secret(daemon, PASS_SIGNED_IN, secret, &pass, caller, err);
	}
	return 0;
}

char *pass_sign_in(struct daemon *daemon, const struct exchange *exchange, struct pass_row *pass,
		   struct buffer *headers, struct error *err)
{
	unsigned port = port_of(daemon, exchange);
	uint8_t hash[SECRET_HASH_SIZE];
	autofree char *cookie = secret_draw(KEY_PREFIX, hash);
	autofree char *csrf = secret_draw(KEY_PREFIX, hash);
	autofree char *secret = joined_secret(cookie, csrf, port);
	uint64_t left_ns = pass->expires_ns - MIN(pass->expires_ns, daemon_now_ns(daemon));

	secret_hash(secret, hash);
	pass->kind = PASS_SIGNED_IN;
	snprintf(pass->peer, sizeof(pass->peer), "%s", exchange_peer(exchange));
	if (pass_rows_update(daemon->db, pass, hash, err) < 0)
		return NULL;
	buffer_printf(headers, "Set-Cookie: " COOKIE "%s" COOKIE_ATTRIBUTES "%" PRIu64 "\r\n", port,
		      cookie, left_ns / NS_PER_S + 1);
	return xstrdup(csrf);
}

void pass_sign_out(struct daemon *daemon, const struct exchange *exchange, struct buffer *headers)
{
	buffer_printf(headers, "Set-Cookie: " COOKIE COOKIE_ATTRIBUTES "0\r\n",
		      port_of(daemon, exchange));
}
