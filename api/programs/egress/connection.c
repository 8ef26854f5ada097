#include "api/programs/egress/connection.h"

#include "api/base/loop.h"
#include "api/model/json_values.h"
#include "api/programs/egress/control.h"
#include "api/programs/egress/exchange.h"
#include "api/programs/egress/link/dial.h"
#include "api/programs/egress/link/passage.h"
#include "api/programs/egress/link/tls.h"
#include "lib/base/clock.h"

/* For each of: the first bytes, reaching the server, and the guest's handshake. */
#define PATIENCE_MS 60000
#define DIAL_MS 30000
#define LINGER_MS 60000
static void pump(void *connection)
{
	connection_pump(connection);
}

static void on_again(evutil_socket_t fd, short what, void *connection)
{
	pump(connection);
}

static void pump_soon(void *context)
{
	timer_set(((struct connection *)context)->again, 0);
}

static bool is_tls(const struct connection *connection)
{
	return connection->first.protocol == PROTOCOL_TLS ||
	       connection->first.protocol == PROTOCOL_BROKEN_TLS;
}

void connection_note(struct connection *connection, struct net_event event)
{
	const struct target *target = &connection->target;
	const char *service = connection->verdict.service;
	/* Where a service is, is the operator's to tell. */
	const struct cidr *address =
		connection->reached.family && !*service ? &connection->reached : &target->address;

	event.kind = event.kind ?: is_tls(connection) ? "tls" : "tcp";
	event.name = text_or_null(target->name) ?: service;
	event.address = cidr_text(address);
	event.port = target->port;
	tenant_note(connection->tenant, event);
}

void connection_cut(struct connection *connection, const char *verdict, const char *reason)
{
	if (verdict && connection->stage < GUEST_DONE)
		connection_note(
			connection,
			(struct net_event){ .verdict = verdict, .reason = reason, .count = 1 });
	connection->stage = GUEST_CUT;
	pump_soon(connection);
}

void connection_finish(struct connection *connection)
{
	if (connection->stage >= GUEST_LINGERS)
		return;
	connection->stage = GUEST_LINGERS;
	timer_set(connection->deadline, LINGER_MS);
}

/* The server's side */

static void give_up_server(struct connection *connection, bool is_refusal, const char *reason)
{
	snprintf(connection->trouble, REASON_SIZE, "%s", reason);
	connection->is_refused = is_refusal;
	connection->server_stage = SERVER_NONE;
	dial_free(connection->dial);
	connection->dial = NULL;
	leg_close(&connection->server, true);
}

static bool permits(void *context, const struct cidr *address, char reason[REASON_SIZE])
{
	struct connection *connection = context;

	return verdict_on_address(&connection->tenant->rules, &connection->verdict, address,
				  connection->target.port, reason);
}

static bool goes_through_proxy(const struct connection *connection)
{
	return connection->tenant->rules.node->has_proxy && !*connection->verdict.service;
}

bool connection_ends_at_proxy(const struct connection *connection)
{
	return goes_through_proxy(connection) && connection->first.protocol == PROTOCOL_HTTP1 &&
	       connection->target.port == PORT_HTTP;
}

static void start_dialling(struct connection *connection)
{
	struct dial_order order = {
		connection->verdict.server,
		*connection->verdict.service,
		connection->target.address,
		goes_through_proxy(connection) ? &connection->tenant->rules.node->proxy : NULL,
		connection_ends_at_proxy(connection),
		permits,
		pump_soon,
		connection,
	};

	memcpy(connection->dialled, order.server.name, sizeof(connection->dialled));
	connection->server_stage = SERVER_DIALLED;
	connection->dial = dial_start(&order);
	timer_set(connection->deadline, DIAL_MS);
}

static bool take_socket(struct connection *connection)
{
	struct leg *server = &connection->server;
	struct dial_result result;

	if (!dial_step(connection->dial, &result))
		return false;
	dial_free(connection->dial);
	connection->dial = NULL;
	if (result.fd < 0) {
		give_up_server(connection, result.is_refusal, result.reason);
		return true;
	}
	leg_open(server, result.fd, pump, connection);
	connection->reached = result.address;
	connection->server_stage = SERVER_READY;
	/* The rules may have changed since it was chosen. */
	if (result.address.family && !permits(connection, &result.address, result.reason)) {
		give_up_server(connection, true, result.reason);
	} else if (connection->is_relayed && is_tls(connection)) {
		leg_take_tls(server,
			     tls_towards_server(server->fd, target_text(&connection->target),
						connection->first.offers_http1,
						connection->first.offers_http2));
		connection->server_stage = SERVER_SHAKES_HANDS;
	}
	return true;
}

static bool greet_server(struct connection *connection)
{
	SSL *tls = connection->server.tls;
	int result = tls ? leg_shake_hands(&connection->server) : -1;

	if (result > 0)
		connection->server_stage = SERVER_READY;
	if (result >= 0)
		return result;

	const char *fault = tls ? tls_fault_of_certificate(tls) : NULL;
	autofree char *reason = fault ? xasprintf("the node does not trust the server's "
						  "certificate (%s); the operator "
						  "can add a CA with \"upstream-ca\"",
						  fault)
				      : xstrdup("the TLS handshake with the server failed");

	give_up_server(connection, false, reason);
	return true;
}

/* The verdict */

static bool needs_relay(const struct connection *connection)
{
	const struct verdict *verdict = &connection->verdict;

	if (verdict->has_request_rules)
		return true;
	switch (connection->first.protocol) {
	case PROTOCOL_TLS:
		return verdict->has_secrets;
	case PROTOCOL_HTTP1:
	case PROTOCOL_HTTP2:
		return verdict->has_secrets || verdict->is_about_name ||
		       connection_ends_at_proxy(connection);
	default:
		return false;
	}
}

static const char *refusal_of(const struct connection *connection)
{
	if (connection->first.protocol == PROTOCOL_BROKEN_TLS)
		return "its ClientHello is malformed, or exceeds 32 KiB";
	if (*connection->verdict.refusal)
		return connection->verdict.refusal;
	if (connection->first.protocol == PROTOCOL_OTHER && connection->verdict.has_request_rules)
		return "this host has rules for requests, and so takes only HTTP";
	/* A lenient server might find a request in it, for a name that we have not seen. */
	if (connection->first.protocol == PROTOCOL_OTHER && connection->verdict.is_about_name &&
	    connection->target.port == PORT_HTTP)
		return "there are rules for names, and so port 80 takes only HTTP";
	return NULL;
}

static void take_verdict(struct connection *connection)
{
	const struct rules *rules = &connection->tenant->rules;
	const struct target *target = &connection->target;

	connection->verdict = verdict_on_connection(rules, target);
	host_secrets_choose(&connection->secrets,
			    connection->verdict.has_secrets ? rules->secrets : NULL,
			    target_text(target), target->port,
			    connection_ends_at_proxy(connection) ? rules->node->proxy.login : NULL);
}

void connection_judge(struct connection *connection)
{
	control_catch_up();
	take_verdict(connection);
	connection->is_judged = true;
	connection->is_relayed |= needs_relay(connection);
	if (connection->stage == GUEST_CUT)
		give_up_server(connection, true, "the sandbox has ended");
	else if (refusal_of(connection))
		give_up_server(connection, true, refusal_of(connection));
	else
		start_dialling(connection);
}

/* One that we have resolved for may be open by its address now. Not the other way round. */
static bool is_still_right_server(const struct connection *connection)
{
	const char *name = connection->verdict.server.name;

	if (*name || !*connection->dialled)
		return text_equal(name, connection->dialled);
	return verdict_opens_address(&connection->tenant->rules, &connection->reached,
				     connection->target.port);
}

void connection_review(struct connection *connection)
{
	struct verdict before = connection->verdict;
	const struct verdict *now = &connection->verdict;
	char reason[REASON_SIZE];

	if (!connection->is_judged || *connection->trouble || connection->stage >= GUEST_DONE)
		return;
	take_verdict(connection);

	bool is_misrouted =
		!text_equal(before.service, now->service) || !is_still_right_server(connection);

	if (refusal_of(connection))
		connection_cut(connection, "refused", refusal_of(connection));
	else if (connection->reached.family && !permits(connection, &connection->reached, reason))
		connection_cut(connection, "refused", reason);
	else if (is_misrouted || (needs_relay(connection) && !connection->is_relayed))
		connection_cut(connection, "refused", "the policy changed while it was open");
	else
		exchanges_review(connection);
}

/* The guest's side */

static void begin_relay(struct connection *connection, bool is_http2)
{
	connection->stage = GUEST_RELAYED;
	connection->relay_ops = is_http2 ? &http2_relay : &http1_relay;
	connection->relay = connection->relay_ops->open(connection);
	if (connection->server_stage == SERVER_READY)
		evtimer_del(connection->deadline);
}

/* Its name is in its first request, which a client may not send until it has been greeted. */
static bool must_wait_for_request(const struct connection *connection)
{
	struct verdict nameless =
		verdict_on_connection(&connection->tenant->rules, &connection->target);

	return connection->first.protocol == PROTOCOL_HTTP2 &&
	       (*nameless.refusal || nameless.is_about_name || nameless.has_request_rules);
}

/* The bytes stay in the socket, for TLS or for the server. */
static bool take_first_bytes(struct connection *connection)
{
	static uint8_t bytes[SNIFF_MAX];
	struct leg *guest = &connection->guest;

	if (verdict_needs_first_bytes(&connection->tenant->rules, &connection->target)) {
		ssize_t len = recv(guest->fd, bytes, sizeof(bytes), MSG_PEEK);

		if (len == 0 || (len < 0 && errno != EAGAIN))
			connection->stage = GUEST_DONE;
		if (len <= 0 || !(connection->first = sniff(bytes, len)).protocol)
			return false;
		memcpy(connection->target.name, connection->first.name,
		       sizeof(connection->target.name));
	} else {
		connection->first.protocol = PROTOCOL_OTHER;
	}
	connection->stage = GUEST_WAITS;
	if (must_wait_for_request(connection)) {
		connection->is_relayed = true;
		begin_relay(connection, true);
	} else {
		connection_judge(connection);
	}
	return true;
}

static void begin_handshake(struct connection *connection, bool is_http2)
{
	leg_take_tls(&connection->guest,
		     tls_towards_guest(connection->guest.fd, connection->tenant->id,
				       target_text(&connection->target), is_http2));
	connection->stage = GUEST_SHAKES_HANDS;
	timer_set(connection->deadline, PATIENCE_MS);
}

/* Where it can be done, the guest is told why in HTTP. Its requests are then what the log has. */
static void turn_away(struct connection *connection)
{
	/* RFC 8446, section 6: a fatal access_denied. */
	static const uint8_t alert[] = { 21, 3, 3, 0, 2, 2, 49 };
	const struct sniffed *first = &connection->first;
	const char *verdict = connection->is_refused ? "refused" : "failed";

	if (first->protocol == PROTOCOL_HTTP1 || first->protocol == PROTOCOL_HTTP2) {
		begin_relay(connection, first->protocol == PROTOCOL_HTTP2);
	} else if (first->protocol == PROTOCOL_TLS && connection->tenant->rules.trusts_us &&
		   (connection->is_refused || connection->is_relayed)) {
		begin_handshake(connection, first->offers_http2 && !first->offers_http1);
	} else if (is_tls(connection) && connection->is_refused) {
		connection_note(connection, (struct net_event){ .verdict = verdict,
								.reason = connection->trouble,
								.count = 1 });
		buffer_append(&connection->guest.out, alert, sizeof(alert));
		connection_finish(connection);
	} else {
		connection_cut(connection, verdict, connection->trouble);
	}
}

/* The guest gets the version of HTTP that the server has chosen, so none is ever translated. */
static bool follow_server(struct connection *connection)
{
	if (*connection->trouble) {
		turn_away(connection);
	} else if (connection->server_stage != SERVER_READY) {
		return false;
	} else if (!connection->is_relayed) {
		connection->stage = GUEST_PASSES;
		evtimer_del(connection->deadline);
		connection_note(connection, (struct net_event){ .verdict = "allowed", .count = 1 });
	} else if (is_tls(connection)) {
		begin_handshake(connection, tls_has_chosen_http2(connection->server.tls));
	} else {
		begin_relay(connection, connection->first.protocol == PROTOCOL_HTTP2);
	}
	return true;
}

static bool greet_guest(struct connection *connection)
{
	int result = connection->guest.tls ? leg_shake_hands(&connection->guest) : -1;

	if (result > 0)
		begin_relay(connection, tls_has_chosen_http2(connection->guest.tls));
	else if (result < 0)
		connection_cut(
			connection, connection->is_refused ? "refused" : "failed",
			text_or_null(connection->trouble)
				?: "the guest's program broke off the TLS handshake; it may not "
				   "trust /run/sandboxer/ca.pem");
	return result;
}

/* What a side has sent before it failed is still passed on. */
static bool is_spent(const struct leg *failed, const struct leg *other)
{
	return failed->has_failed && ((failed->has_ended && !other->out.len) || other->is_shut);
}

static bool pass(struct connection *connection)
{
	struct leg *guest = &connection->guest, *server = &connection->server;
	bool has_changed = passage_move(guest, server, &connection->sent);

	has_changed |= passage_move(server, guest, &connection->received);
	if (is_spent(guest, server) || is_spent(server, guest))
		connection->stage = GUEST_CUT;
	else if (guest->is_shut && server->is_shut)
		connection->stage = GUEST_DONE;
	return has_changed;
}

static bool relay(struct connection *connection)
{
	struct leg *guest = &connection->guest, *server = &connection->server;
	bool has_server = connection->server_stage == SERVER_READY;
	bool has_changed = leg_fill(guest);

	has_changed |= has_server && leg_fill(server);
	has_changed |= connection->relay_ops->step(connection->relay);
	if (connection->stage == GUEST_CUT)
		return false;
	has_changed |= has_server && leg_flush(server);
	has_changed |= leg_flush(guest);
	if (guest->has_failed)
		connection->stage = GUEST_CUT;
	return has_changed;
}

/* Closing a socket with unread input would send a reset, which could overtake the last bytes. */
static bool linger(struct connection *connection)
{
	struct leg *guest = &connection->guest;
	bool has_changed = leg_flush(guest);

	if (has_changed)
		timer_set(connection->deadline, LINGER_MS);
	leg_close(&connection->server, false);
	has_changed |= leg_shut(guest);
	has_changed |= leg_fill(guest);
	buffer_consume(&guest->in, guest->in.len);
	if (guest->is_shut && guest->has_ended)
		connection->stage = GUEST_DONE;
	return has_changed;
}

static bool step(struct connection *connection)
{
	static bool (*const by_stage[])(struct connection * connection) = {
		[GUEST_SNIFFED] = take_first_bytes,
		[GUEST_WAITS] = follow_server,
		[GUEST_SHAKES_HANDS] = greet_guest,
		[GUEST_PASSES] = pass,
		[GUEST_RELAYED] = relay,
		[GUEST_LINGERS] = linger,
	};

	if (connection->server_stage == SERVER_DIALLED && take_socket(connection))
		return true;
	if (connection->server_stage == SERVER_SHAKES_HANDS && greet_server(connection))
		return true;
	return by_stage[connection->stage](connection);
}

static void destroy(struct connection *connection)
{
	if (connection->relay)
		connection->relay_ops->close(connection->relay);
	if (connection->sent || connection->received)
		connection_note(connection, (struct net_event){ .verdict = "allowed",
								.bytes_sent = connection->sent,
								connection->received });
	dial_free(connection->dial);
	leg_close(&connection->guest, connection->stage == GUEST_CUT);
	leg_close(&connection->server, connection->stage == GUEST_CUT);
	host_secrets_free(&connection->secrets);
	event_free(connection->deadline);
	event_free(connection->again);
	tenant_drop_connection(connection->tenant, connection);
	free(connection);
}

void connection_pump(struct connection *connection)
{
	struct tenant *tenant = connection->tenant;
	bool has_more = true;

	for (uint64_t before = clock_coarse_ns(), now; has_more && connection->stage < GUEST_DONE;
	     before = now) {
		if (!tenant_has_time_for(tenant, connection))
			return;
		has_more = step(connection);
		now = clock_coarse_ns();
		tenant->spent_ns += now - before;
	}
	if (connection->stage >= GUEST_DONE) {
		destroy(connection);
	} else if (LIST_EMPTY(&connection->exchanges)) {
		leg_trim(&connection->guest);
		leg_trim(&connection->server);
	}
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	struct connection *connection = context;

	if (connection->server_stage == SERVER_DIALLED ||
	    connection->server_stage == SERVER_SHAKES_HANDS) {
		give_up_server(connection, false, "the server did not answer within 30 seconds");
		timer_set(connection->deadline, PATIENCE_MS);
	} else if (connection->stage != GUEST_RELAYED || connection->server_stage != SERVER_READY) {
		connection->stage = GUEST_CUT;
	}
	pump(connection);
}

void connection_start(struct tenant *tenant, int fd, const struct target *target)
{
	if (tenant->connection_count == TENANT_CONNECTIONS_MAX) {
		tenant_note(tenant,
			    (struct net_event){
				    "tcp", "refused", .address = cidr_text(&target->address),
				    .reason = "the sandbox has 1,024 connections open already",
				    .port = target->port, .count = 1 });
		leg_close(&(struct leg){ .fd = fd }, true);
		return;
	}

	struct connection *connection = xcalloc(1, sizeof(*connection));

	*connection = (struct connection){ .tenant = tenant,
					   *target,
					   .server.fd = -1,
					   .deadline = timer_new(on_deadline, connection),
					   timer_new(on_again, connection) };
	tenant_add_connection(tenant, connection);
	timer_set(connection->deadline, PATIENCE_MS);
	leg_open(&connection->guest, fd, pump, connection); /* which is writable, and so wakes it */
}

size_t connection_memory(const struct connection *connection)
{
	return leg_memory(&connection->guest) + leg_memory(&connection->server) +
	       (connection->relay ? connection->relay_ops->memory(connection->relay) : 0);
}
