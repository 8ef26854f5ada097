#include "api/front/server/api_server.h"

#include "api/core/callers.h"
#include "api/front/e2b/routes.h"
#include "api/front/mcp/server.h"
#include "api/front/pages/pages.h"
#include "api/front/v1/answers.h"
#include "api/front/v1/cookie.h"
#include "api/front/v1/request.h"
#include "api/front/v1/router.h"
#include "api/gateway/node_certificate.h"
#include "api/http/headers.h"
#include "api/http/origin.h"

#define TLS_STALL_SECONDS 600
#define TLS_CONNECTIONS_MAX 4096

static struct http_server plain, secure;

static void refuse(struct exchange *exchange, const struct error *why)
{
	http_refuse(exchange, &(struct failure){ fault_of(why), .message = why->text });
}

/* A later request may be about what a node keeps in its memory for an earlier one. */
static bool hand_over(struct core *core, struct exchange *exchange)
{
	const struct handing handing = { core, HAND_TO_API, api_server_on_request, refuse };

	if (http_match("/mcp", buffer_text(&exchange->request.target),
		       (char[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE]){ 0 }))
		return hand_over_by_text(&handing, exchange, head_bearer(&exchange->request));
	return e2b_hand_over(&handing, exchange, "");
}

void api_server_take_over(struct bufferevent *socket, const struct handed_over *client)
{
	http_server_take_over(client->is_tls ? &secure : &plain, socket, client);
}

void api_server_on_request(void *context, struct exchange *exchange)
{
	struct core *core = context;
	const char *secret = head_bearer(&exchange->request);
	bool is_api = text_after(buffer_text(&exchange->request.target), "/v1/");
	struct caller caller;
	struct error err;

	if (!is_api &&
	    ((core->cluster && hand_over(core, exchange)) || e2b_serve(core, exchange, "")))
		return;
	/* A browser sends no key unasked, so one may come from any page. */
	if (!(*secret && is_api) && origin_is_foreign(exchange)) {
		http_refuse(exchange,
			    &(struct failure){ FAULT_FORBIDDEN,
					       .message =
						       "a page of another origin may not ask this; "
						       "a proxy in front of the daemon must keep "
						       "Host and set X-Forwarded-Proto" });
		return;
	}
	if (!is_api && pages_serve(core, exchange))
		return;
	int found = *secret ? caller_from_key(core, secret, &caller, &err)
			    : cookie_find_caller(core, exchange, request_port(core, exchange),
						 &caller, &err);

	if (found < 0)
		refuse(exchange, &err);
	else
		router_serve(core, exchange, found ? &caller : NULL, mcp_operations);
}

void api_server_start(struct core *core, int plain_fd, int tls_fd)
{
	plain = secure = (struct http_server){ api_server_on_request, core, HTTP_REQUEST_SECONDS,
					       http_refuse_malformed,
					       .answers_by_class = core->answers_by_class };
	secure.get_tls = certificate_get;
	secure.stall_seconds = TLS_STALL_SECONDS;
	secure.connections_max = TLS_CONNECTIONS_MAX;
	http_server_start(&plain, plain_fd);
	http_server_start(&secure, tls_fd);
}
