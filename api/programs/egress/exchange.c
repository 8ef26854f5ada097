#include "api/programs/egress/exchange.h"

#include "api/model/json_values.h"
#include "api/programs/egress/control.h"

#define STATUS_SWITCHING 101
#define STATUS_BAD_REQUEST 400
#define STATUS_FORBIDDEN 403
#define STATUS_MISDIRECTED 421
#define STATUS_TOO_MANY 429
#define STATUS_BAD_GATEWAY 502

static const char allowed[] = "allowed";

static bool end_with(struct exchange *exchange, const char *verdict, unsigned status,
		     const char *reason)
{
	exchange->verdict = verdict;
	exchange->status = status;
	copy_text(exchange->reason, reason);
	return false;
}

static bool refuse(struct exchange *exchange, unsigned status, const char *reason)
{
	return end_with(exchange, "refused", status, reason);
}

void exchange_fail(struct exchange *exchange, const char *reason)
{
	if (exchange_is_allowed(exchange))
		end_with(exchange, "failed", STATUS_BAD_GATEWAY, reason);
}

bool exchange_is_allowed(const struct exchange *exchange)
{
	return exchange->verdict == allowed;
}

static struct exchange *add(struct connection *connection, const char *method, const char *target)
{
	struct exchange *exchange = xcalloc(1, sizeof(*exchange));

	exchange->connection = connection;
	exchange->method = xstrdup(method);
	exchange->path = xstrndup(target, strcspn(target, "?"));
	exchange->verdict = allowed;
	LIST_INSERT_HEAD(&connection->exchanges, exchange, link);
	connection->tenant->request_count++;
	return exchange;
}

/* A server that has many names goes by this one, whatever the connection was opened for. */
static bool check_host(struct exchange *exchange, const char *authority)
{
	const struct target *target = &exchange->connection->target;
	char name[DNS_NAME_MAX + 1];
	uint16_t port;

	if (text_equal(authority, target->name) && *authority)
		return true;
	if (!sniff_authority(authority, strlen(authority), name, &port))
		return refuse(exchange, STATUS_BAD_REQUEST, "its Host is no name or address");
	if (text_equal(name, target_text(target)) && (!port || port == target->port))
		return true;

	autofree char *reason =
		xasprintf("its Host is %.100s, but the connection is for %.100s, port %u",
			  authority, target_text(target), target->port);

	return refuse(exchange, STATUS_MISDIRECTED, reason);
}

static bool check_hosts(struct exchange *exchange, const struct header_list *headers)
{
	unsigned count = 0;

	for_each_header(header, headers) {
		if (!header_is(header, "host") && !header_is(header, ":authority"))
			continue;
		if (!check_host(exchange, header->value))
			return false;
		count++;
	}
	/* With none, a server would give whichever site is its default. */
	return count || !*exchange->connection->target.name ||
	       refuse(exchange, STATUS_BAD_REQUEST, "it has no Host");
}

static bool check_rules(struct exchange *exchange)
{
	const struct connection *connection = exchange->connection;
	struct request request = { exchange->method, exchange->path, exchange->overrides_itself };
	char reason[REASON_SIZE];

	return verdict_on_request(&connection->tenant->rules, &connection->target,
				  &connection->verdict, &request, reason) ||
	       refuse(exchange, STATUS_FORBIDDEN, reason);
}

static void judge_connection_by(struct connection *connection, const struct header_list *headers)
{
	const char *authority = headers_get(headers, ":authority") ?: headers_get(headers, "host") ?: "";
	uint16_t port;

	sniff_authority(authority, strlen(authority), connection->target.name, &port);
	connection_judge(connection);
}

static bool judge(struct exchange *exchange, const struct header_list *headers)
{
	struct connection *connection = exchange->connection;

	if (connection->is_judged)
		control_catch_up();
	else
		judge_connection_by(connection, headers);
	if (connection->stage == GUEST_CUT)
		return refuse(exchange, STATUS_FORBIDDEN, "the policy changed while it was open");
	if (connection->is_refused)
		return refuse(exchange, STATUS_FORBIDDEN, connection->trouble);
	if (text_equal(exchange->method, "CONNECT"))
		return refuse(exchange, STATUS_FORBIDDEN, "CONNECT could lead to any host");
	if (text_equal(exchange->method, "TRACE") && connection_ends_at_proxy(connection))
		return refuse(exchange, STATUS_FORBIDDEN, "the operator's proxy takes no TRACE");
	if (*exchange->path != '/' && !text_equal(exchange->path, "*"))
		return refuse(exchange, STATUS_BAD_REQUEST,
			      "its target must be a path, and not a URL");
	if (!check_hosts(exchange, headers) || !check_rules(exchange))
		return false;
	if (*connection->trouble)
		return end_with(exchange, "failed", STATUS_BAD_GATEWAY, connection->trouble);
	return connection->tenant->request_count <= TENANT_REQUESTS_MAX ||
	       refuse(exchange, STATUS_TOO_MANY,
		      "the sandbox has 1,024 requests in progress already");
}

/* A server that compresses even so is decoded. Not asking saves that work. */
static void ask_for_plain_answer(struct header_list *headers)
{
	headers_set(headers, "accept-encoding", "identity");
	headers_remove(headers, "sec-websocket-extensions");
	if (headers_get(headers, "grpc-accept-encoding"))
		headers_set(headers, "grpc-accept-encoding", "identity");
	headers_remove(headers, "connect-accept-encoding");
}

static void put_secrets_in(struct exchange *exchange, struct header_list *headers)
{
	struct connection *connection = exchange->connection;

	if (!connection->secrets.needles)
		return;
	ask_for_plain_answer(headers);
	/* The server's certificate has been verified by now. TRACE asks for nothing but an echo. */
	if (connection->server.tls && !text_equal(exchange->method, "TRACE"))
		host_secrets_put_in(&connection->secrets, headers,
				    exchange->used_secrets = json_array());
	exchange->needles = needles_keep(connection->secrets.needles);
}

struct exchange *exchange_begin(struct connection *connection, const char *method,
				const char *target, struct header_list *headers)
{
	struct exchange *exchange = add(connection, method, target);

	exchange->overrides_itself = request_overrides_itself(target, headers);
	exchange->sent = strlen(target) + headers->bytes;
	if ((exchange->is_under_way = judge(exchange, headers)))
		put_secrets_in(exchange, headers);
	return exchange;
}

struct exchange *exchange_begin_unread(struct connection *connection, unsigned status,
				       const char *problem)
{
	struct exchange *exchange = add(connection, "", "");

	refuse(exchange, status, problem);
	return exchange;
}

/* A target that is no path may be a URL with a password. */
static void note(struct exchange *exchange)
{
	autobuffer struct buffer names = { 0 };
	autofree char *path = xstrndup(exchange->path,
				       *exchange->path == '/' ? strcspn(exchange->path, "#;") : 0);
	json_t *used = exchange->used_secrets, *secret;
	size_t i;

	json_array_foreach(used, i, secret) {
		const char *name = text_field(secret, "name");
		size_t first = 0;

		while (json_array_get(used, first) != secret)
			first++;
		buffer_append(&names, ",", i && first == i);
		buffer_append(&names, name, first == i ? strlen(name) : 0);
	}
	connection_note(exchange->connection,
			(struct net_event){ "http", exchange->verdict, .method = exchange->method,
					    path, exchange->reason, names.data,
					    .status = exchange->status, !exchange->is_noted,
					    exchange->sent, exchange->received });
	exchange->is_noted = true;
	exchange->sent = exchange->received = 0;
}

bool exchange_take_trailers(struct exchange *exchange, struct header_list *trailers)
{
	exchange->received += trailers->bytes;
	if (trailers->is_too_large)
		exchange_fail(exchange, "the server's headers exceed 64 KiB, or are more than 256");
	for_each_header(header, trailers)
		if (!needles_redact_text(exchange->needles, &header->name) ||
		    !needles_redact_text(exchange->needles, &header->value))
			exchange_fail(exchange,
				      "the server's answer could not be searched for secrets");
	return exchange_is_allowed(exchange);
}

bool exchange_expects_body(const struct exchange *exchange, unsigned status)
{
	return status >= 200 && status != 204 && status != 304 &&
	       !text_equal(exchange->method, "HEAD");
}

bool exchange_take_head(struct exchange *exchange, unsigned status, struct header_list *headers)
{
	bool has_stream = exchange_expects_body(exchange, status) || status == STATUS_SWITCHING;

	headers_remove(headers, "alt-svc"); /* it would advertise QUIC */
	if (!exchange_take_trailers(exchange, headers) || (status < 200 && !has_stream))
		return exchange_is_allowed(exchange);
	exchange->status = status;

	const char *problem =
		exchange->needles && has_stream
			? answer_body_begin(&exchange->body, exchange->needles, status, headers)
			: NULL;

	struct tenant *tenant = exchange->connection->tenant;

	tenant->decoder_memory += decoder_memory(exchange->body.decoder);
	if (exchange->body.decoder && tenant->decoder_memory > TENANT_MEMORY_MAX)
		problem = "too many compressed answers are in progress";
	if (problem) {
		autofree char *reason =
			xasprintf("the server's answer was withheld, since %s", problem);

		exchange_fail(exchange, reason);
		return false;
	}
	/* One that may last is in the log from its start. */
	if (has_stream && !headers_get(headers, "content-length"))
		note(exchange);
	return true;
}

void exchange_end(struct exchange *exchange)
{
	exchange->is_noted &= exchange_is_allowed(exchange);
	note(exchange);
	LIST_REMOVE(exchange, link);
	exchange->connection->tenant->request_count--;
	exchange->connection->tenant->decoder_memory -= decoder_memory(exchange->body.decoder);
	answer_body_free(&exchange->body);
	needles_release(exchange->needles);
	json_decref(exchange->used_secrets);
	free(exchange->method);
	free(exchange->path);
	free(exchange);
}

char *exchange_explain(const struct exchange *exchange, struct header_list *headers)
{
	bool is_refused = text_equal(exchange->verdict, "refused");
	char *body = xasprintf("Sandboxer %s this request to %s: %s.\n",
			       is_refused ? "refused" : "could not complete",
			       target_text(&exchange->connection->target), exchange->reason);
	autofree char *length = xasprintf("%zu", strlen(body));

	headers_set(headers, "content-type", "text/plain; charset=utf-8");
	headers_set(headers, "content-length", length);
	/* RFC 9209 */
	headers_set(headers, "proxy-status",
		    is_refused ? "sandboxer; error=http_request_denied"
			       : "sandboxer; error=destination_unavailable");
	if (text_equal(exchange->method, "HEAD"))
		*body = '\0';
	return body;
}

void exchanges_review(struct connection *connection)
{
	struct exchange *each;

	LIST_FOREACH(each, &connection->exchanges, link) {
		/* One that is only just being judged has no verdict to lose. */
		if (!exchange_is_allowed(each) || !each->is_under_way)
			continue;
		if (!host_secrets_include(&connection->secrets, each->used_secrets))
			refuse(each, each->status,
			       "its secret was removed while it was in progress");
		else
			check_rules(each);
		if (!exchange_is_allowed(each))
			connection_cut(connection, NULL, NULL);
	}
}
