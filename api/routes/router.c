#include "api/routes/router.h"

#include "api/account/audit.h"
#include "api/aside.h"
#include "api/auth/pass.h"
#include "api/auth/rate_limit.h"
#include "api/auth/revocation.h"
#include "api/http/origin.h"
#include "api/http/query.h"
#include "api/routes/table.h"
#include "api/store/seal.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define PUBLIC_BODY_MAX (4 * KIB)

#define BODY_VALUES_MAX 65536

/* A request on its way to its handler. */
struct routed {
	struct request request; /* its exchange is NULL once the client has left */
	struct aside aside;	/* has its work once the body is complete */
	struct buffer text;
	bool wants_fingerprint, is_refused;
	struct error refusal;
};

/* With our key, or the database would confirm a guess at the request's variables. */
static void take_fingerprint(struct request *request)
{
	autofree char *body = json_dumps(request->body, JSON_COMPACT | JSON_SORT_KEYS);
	autofree char *text = xasprintf("%s %s", request->params[0], body);

	seal_fingerprint(text, request->fingerprint, REQUEST_HASH_DIGITS);
}

static void parse(struct aside *aside)
{
	struct routed *routed = container_of(aside, struct routed, aside);
	const struct buffer *text = &routed->text;
	struct json_extent extent = { 0 };
	json_t **body = &routed->request.body;

	if (routed->request.route->flags & ANY_JSON) {
		*body = json_from_any(buffer_text(text), text->len, NULL);
	} else {
		*body = text->len ? fields_parse(text->data, text->len, &routed->refusal)
				  : json_object();
		routed->is_refused = !*body;
	}
	buffer_free(&routed->text);
	json_measure(*body, &extent, BODY_VALUES_MAX);
	if (extent.values > BODY_VALUES_MAX) {
		error_set(&routed->refusal, 0, "the body has more than %d values; send fewer",
			  BODY_VALUES_MAX);
		routed->is_refused = true;
		json_decref(*body);
		*body = NULL;
	}
	if (routed->wants_fingerprint && json_is_object(*body))
		take_fingerprint(&routed->request);
}

static void dispatch(struct aside *aside)
{
	autofree struct routed *routed = container_of(aside, struct routed, aside);
	struct request request = routed->request;
	struct exchange *exchange = request.exchange;
	const struct route *route = request.route;

	if (!exchange) {
		json_decref(request.body);
		return;
	}
	exchange->ops = NULL;
	request.query = query_to_json(buffer_text(&exchange->request.target));
	if (routed->is_refused)
		answer_error(exchange, 400, "%s", routed->refusal.text);
	else if (json_object_size(request.query) && !(route->flags & TAKES_QUERY))
		answer_error(exchange, 400, "this route takes no query parameters");
	else if (request.daemon->stopping && route->handle != route_shutdown)
		answer_error(exchange, 503, "the daemon is stopping");
	else if (revocation_has_come(request.daemon, exchange))
		answer_error(exchange, 401, "the key or the sign-in has ended in the meantime");
	else
		route->handle(&request);
	json_decref(request.query);
	json_decref(request.body);
}

static void on_body(struct exchange *exchange, bool complete)
{
	struct routed *routed = exchange->context;

	if (!complete)
		return;
	routed->wants_fingerprint = http_header(&exchange->request, "Idempotency-Key");
	routed->text = exchange->request.body;
	exchange->request.body = (struct buffer){ 0 };
	routed->aside = (struct aside){ parse, .done = dispatch };
	aside_start(&routed->aside, routed->text.len);
}

static void on_abandoned(struct exchange *exchange)
{
	struct routed *routed = exchange->context;

	routed->request.exchange = NULL;
	if (!routed->aside.work)
		free(routed);
}

/* Without a route, methods lists those that the path has. */
static const struct route *find_route(struct request *request, const struct route *table,
				      struct buffer *methods)
{
	const struct http_parser *http = &request->exchange->request;
	const char *target = buffer_text(&http->target);

	for (const struct route *route = table; route->method; route++) {
		if (!http_match(route->pattern, target, request->params))
			continue;
		/* A pattern that matched only in part may have left a parameter that this one
		 * lacks. */
		request->params[0][0] = request->params[1][0] = '\0';
		if (text_equal(route->method, http_method(http)) &&
		    http_match(route->pattern, target, request->params))
			return route;
		buffer_printf(methods, "%s%s", methods->len ? ", " : "", route->method);
	}
	return NULL;
}

/* The caller frees the reason. NULL if it may. */
static char *find_refusal(const struct caller *caller, const struct route *route)
{
	if (*caller->inside && !(route->flags & FROM_INSIDE))
		return xstrdup("a sandbox's own token cannot do this; it takes an API key");
	if (!route->scopes && !(route->flags & ANY_KEY))
		return xstrdup("nobody may do this");
	for (unsigned scope = 1; scope <= route->scopes; scope <<= 1)
		if (route->scopes & scope && !caller_has_scopes(caller, scope))
			return xasprintf(
				"this needs a key with the scope \"%s\"%s", scope_name(scope),
				scope & SCOPES_OF_OPERATORS ? ", of an operator's account" : "");
	if (route->flags & ALL_SANDBOXES && *caller->key.sandboxes)
		return xstrdup("this needs a key that is not limited to some sandboxes");
	if (route->flags & ALL_ENVIRONMENTS && *caller->key.environments)
		return xstrdup("this needs a key that is not limited to some environments");
	return NULL;
}

bool router_would_allow(const struct caller *caller, const json_t *operation)
{
	const struct route *route = routes;

	while (route->method && !(text_equal(route->method, text_field(operation, "method")) &&
				  text_equal(route->pattern, text_field(operation, "pattern"))))
		route++;

	autofree char *refusal = find_refusal(caller, route);

	return route->flags & PUBLIC || !refusal;
}

/* This and the next answer if they give false. */
static bool is_within_rate(const struct request *request)
{
	uint64_t per_minute = request->caller.account.quotas[QUOTA_REQUESTS_PER_MINUTE];
	/* A sandbox has a limit of its own, so that it cannot use up its owner's. */
	unsigned wait =
		per_minute && !*request->caller.inside
			? rate_limit_take(rate_limit_of_account(request->daemon, request->account),
					  per_minute)
			: 0;

	if (wait)
		answer_too_many(request->exchange, wait, "this account", per_minute);
	return !wait;
}

static bool authorize(struct request *request, const struct route *route)
{
	const struct caller *caller = &request->caller;
	autofree char *refusal = find_refusal(caller, route);
	bool changes = !text_equal(route->method, "GET") && !(route->flags & UNAUDITED);

	if (refusal || changes || route->flags & AUDITED)
		audit_record(caller, request->exchange, route->method, route->pattern);
	if (refusal) {
		answer_error(request->exchange, 403, "%s", refusal);
		return false;
	}
	revocation_watch(request->daemon, request->exchange, caller);
	if (*caller->inside && text_equal(request->params[0], "self"))
		memcpy(request->params[0], caller->inside, MACHINE_ID_SIZE);
	request->monitors = route->flags & MONITORS;
	return true;
}

bool router_admit(struct request *request)
{
	request->account = request->caller.account.serial;
	return is_within_rate(request) && authorize(request, request->route);
}

static void read_body(const struct request *request, const struct route *route)
{
	static const struct exchange_ops reading_body = { on_body, .on_abandoned = on_abandoned };
	struct exchange *exchange = request->exchange;

	if (!(route->flags & STREAMS_BODY) &&
	    exchange->request.llhttp.content_length > REQUEST_BODY_MAX) {
		answer_error(exchange, 413, "the body exceeds the limit of 2 MiB");
		return;
	}

	struct routed *routed = xcalloc(1, sizeof(*routed));

	routed->request = *request;
	routed->request.route = route;
	exchange->request.body_max = route->flags & STREAMS_BODY ? SIZE_MAX
				     : route->flags & PUBLIC	 ? PUBLIC_BODY_MAX
								 : REQUEST_BODY_MAX;
	exchange->ops = &reading_body;
	exchange->context = routed;
	if (route->flags & STREAMS_BODY)
		on_body(exchange, true);
}

void router_serve(struct daemon *daemon, struct exchange *exchange, const struct caller *caller)
{
	struct request request = { .daemon = daemon, .exchange = exchange };
	autobuffer struct buffer methods = { 0 };
	const struct route *route = find_route(&request, routes, &methods)
					    ?: find_route(&request, mcp_routes, &methods);

	if (route && route->flags & PUBLIC && !(caller && *caller->inside)) {
		read_body(&request, route);
		return;
	}
	if (!caller) {
		if (route && *request_bearer(exchange))
			audit_note_refused_key(exchange, request_bearer(exchange), route->method,
					       route->pattern);
		answer_error(exchange, 401,
			     "a valid key is needed: send \"Authorization: Bearer KEY\"; the "
			     "owner's is in owner.key in the state folder");
		return;
	}
	request.caller = *caller;
	request.account = caller->account.serial;
	if (!is_within_rate(&request))
		return;
	if (!route && methods.len)
		answer_error(exchange, 405, "this path takes only %s", methods.data);
	else if (!route)
		answer_error(exchange, 404, "there is no route %.200s",
			     buffer_text(&exchange->request.target));
	else if (authorize(&request, route))
		read_body(&request, route);
}

static bool serve_page(struct daemon *daemon, struct exchange *exchange)
{
	struct request request = { .daemon = daemon, .exchange = exchange };
	autobuffer struct buffer methods = { 0 };
	const struct route *route = find_route(&request, page_routes, &methods);

	if (route)
		read_body(&request, route);
	return route;
}

void router_on_request(void *daemon, struct exchange *exchange)
{
	const char *secret = request_bearer(exchange);
	bool is_api = text_after(buffer_text(&exchange->request.target), "/v1/");
	struct caller caller;
	struct error err;

	/* A browser sends no key unasked, so one may come from any page. */
	if (!(*secret && is_api) && origin_is_foreign(exchange)) {
		answer_error(exchange, 403,
			     "a page of another origin may not ask this; a proxy in front "
			     "of the daemon must keep Host and set X-Forwarded-Proto");
		return;
	}
	if (!is_api && serve_page(daemon, exchange))
		return;

	int found = *secret ? caller_from_key(daemon, secret, &caller, &err)
			    : pass_from_cookie(daemon, exchange, &caller, &err);

	if (found < 0)
		answer_error(exchange, 500, "%s", err.text);
	else
		router_serve(daemon, exchange, found ? &caller : NULL);
}
