#include "api/gateway/proxy.h"

#include <sys/resource.h>

#include "api/core/lifecycle/sandbox.h"
#include "api/gateway/access.h"
#include "api/gateway/heads.h"
#include "api/gateway/node_certificate.h"
#include "api/gateway/visit.h"
#include "api/http/headers.h"

#define HEAD_SECONDS 20
#define STALL_SECONDS 60
#define CONNECTIONS_MAX 32768
#define COOKIE_SECONDS (30 * 24 * 3600)

static struct http_server server;
static proxy_fallback *serve_other;

/* The first part of a name under the domain, or NULL. */
static char *label_of(const struct core *core, const char *host)
{
	autofree char *name = text_lowered(xstrdup(host));
	char *port = name, *domain;
	uint64_t number;

	domain = strsep(&port, ":");
	strsep(&domain, ".");
	if (!domain || !text_equal(domain, core->settings->domain) ||
	    (port && !text_to_number(port, UINT16_MAX, &number)))
		return NULL;
	return xstrdup(name);
}

/* So that the token leaves the address bar, the history and the Referer of what follows. */
static void swap_for_cookie(struct exchange *exchange, const struct site *site)
{
	const struct http_parser *request = &exchange->request;
	autobuffer struct buffer headers = { 0 };

	buffer_printf(&headers, "Location: https://%s", http_header(request, "Host"));
	head_put_target(&headers, buffer_text(&request->target));
	buffer_printf(&headers,
		      "\r\nSet-Cookie: " TOKEN_COOKIE
		      "=%s; Path=/; Max-Age=%d; Secure; HttpOnly; SameSite=Lax\r\n"
		      "Cache-Control: no-store\r\n",
		      site->row.token, COOKIE_SECONDS);
	exchange_answer(exchange, 303, headers.data, NULL, 0);
}

static bool is_preflight(const struct http_parser *request)
{
	return request->llhttp.method == HTTP_OPTIONS && http_header(request, "Origin") &&
	       http_header(request, "Access-Control-Request-Method");
}

/*
 * A browser sends no token with a preflight, so the guest must not hear of it. This answer is the
 * same for everybody, and with "*" it allows no cookie: the request itself must show the token.
 */
static void answer_preflight(struct exchange *exchange)
{
	exchange_answer(exchange, 204,
			"Access-Control-Allow-Origin: *\r\n"
			"Access-Control-Allow-Methods: *\r\n"
			"Access-Control-Allow-Headers: *, Authorization\r\n"
			"Access-Control-Max-Age: 600\r\n",
			NULL, 0);
}

/* Visitors learn nothing of nodes or the database. */
static void refuse_for_now(struct exchange *exchange, const struct error *why)
{
	visit_refuse(exchange, 503, "this cannot be reached at the moment; try again shortly");
}

struct handing proxy_handing(struct core *core)
{
	return (struct handing){ core, HAND_TO_PORTS, proxy_on_request, refuse_for_now };
}

void proxy_take_over(struct bufferevent *socket, const struct handed_over *client)
{
	http_server_take_over(&server, socket, client);
}

/* Gives false if this node is to serve it, and then its sites are up to date. */
static bool take_in_cluster(struct core *core, struct exchange *exchange, const char *label)
{
	const struct handing handing = proxy_handing(core);
	const struct site *site = sites_find(label);
	struct port_row row = { 0 };
	struct error err;
	int found = core_require_contact(core, &err);

	if (found == 0 && site && sandbox_is_ready(core, site->row.sandbox_id) &&
	    !sandbox_row_at_hand(core, site->row.sandbox_id)->is_moving)
		return false;
	if ((found = found ?: reach_find_port(core, label, &row, &err)) < 0) {
		refuse_for_now(exchange, &err);
		return true;
	}
	if (found && hand_over_for_sandbox(&handing, exchange, row.sandbox_id,
					   access_wakes(&exchange->request, &row)))
		return true;
	if (!found && site)
		row = site->row;
	if (found || site)
		sites_review(core, row.sandbox_id);
	return false;
}

void proxy_on_request(void *context, struct exchange *exchange)
{
	const struct http_parser *request = &exchange->request;
	const char *fault = head_find_fault(request);
	autofree char *label = fault ? NULL : label_of(context, http_header(request, "Host"));

	if (label && ((struct core *)context)->cluster && take_in_cluster(context, exchange, label))
		return;

	struct site *site = label ? sites_find(label) : NULL;

	if (site && !*site->key_id)
		proxy_serve_site(site, exchange);
	else if (!label || !serve_other || !serve_other(context, exchange, label))
		visit_refuse(exchange, fault ? 400 : 404,
			     fault ?: "nothing is hosted at this address");
}

void proxy_serve_site(struct site *site, struct exchange *exchange)
{
	const struct http_parser *request = &exchange->request;
	enum access access =
		site->row.is_public ? ACCESS_GRANTED : access_judge(request, site->row.token);

	if ((access == ACCESS_NO_TOKEN || access == ACCESS_OTHER_ORIGIN) && is_preflight(request))
		answer_preflight(exchange);
	else if (access == ACCESS_NO_TOKEN && *site->key_id)
		visit_refuse(exchange, 403, PROXY_NEEDS_E2B_TOKEN);
	else if (access == ACCESS_NO_TOKEN)
		visit_refuse(exchange, 401,
			     "this port needs its token: open its \"accessUrl\", or send the "
			     "header " TOKEN_HEADER);
	else if (access == ACCESS_OTHER_ORIGIN)
		visit_refuse(exchange, 403,
			     "a page at another address must send the header " TOKEN_HEADER);
	else if (access == ACCESS_BY_URL && request->llhttp.method == HTTP_GET &&
		 !head_asks_for_websocket(request))
		swap_for_cookie(exchange, site);
	else
		visit_begin(site, exchange);
}

void proxy_start(struct core *core, int listen_fd, proxy_fallback *fallback)
{
	struct rlimit files = { 0 };

	serve_other = fallback;
	/* Each may have a tunnel too, and the API must never run out of descriptors. */
	getrlimit(RLIMIT_NOFILE, &files);
	server =
		(struct http_server){ proxy_on_request,
				      core,
				      HEAD_SECONDS,
				      visit_refuse,
				      certificate_get,
				      STALL_SECONDS,
				      .connections_max = MIN(files.rlim_cur / 3, CONNECTIONS_MAX) };
	http_server_start(&server, listen_fd);
}
