#include "api/front/peer/server.h"

#include <event2/buffer.h>

#include "api/core/callers.h"
#include "api/core/unlisted.h"
#include "api/front/server/api_server.h"
#include "api/gateway/peers/hand_over.h"
#include "api/gateway/peers/link.h"
#include "api/gateway/proxy.h"
#include "api/gateway/ssh_forward.h"
#include "api/http/acceptor.h"
#include "api/http/splice.h"
#include "api/http/tls_socket.h"

/* Longer than the other side keeps a link, so that a call cannot cross with its end. */
#define IDLE_SECONDS 90
/* Anybody who reaches the port can begin one. */
#define HANDSHAKES_MAX 1024
#define HANDSHAKE_MS 5000

struct peer {
	TAILQ_ENTRY(peer) entry; /* among the strangers */
	struct core *core;
	struct bufferevent *link;
	struct event *ping; /* at first, the end of the time for its handshake */
	bool is_known;	    /* its handshake is over */

	struct call *call; /* or NULL */
	json_t *client;
	struct buffer body;
	bool holds_body, has_asked_for_body;
};

static TAILQ_HEAD(, peer) strangers = TAILQ_HEAD_INITIALIZER(strangers);
static unsigned handshakes;

static void end_handshake(struct peer *peer)
{
	if (peer->is_known)
		return;
	TAILQ_REMOVE(&strangers, peer, entry);
	handshakes--;
	peer->is_known = true;
}

static struct peer *peer_of(const struct call *call)
{
	return call->front_context;
}

static void forget_call(struct peer *peer)
{
	peer->call = NULL;
	peer->holds_body = peer->has_asked_for_body = false;
	json_decrefp(&peer->client);
	evtimer_del(peer->ping);
	bufferevent_set_timeouts(peer->link, &(struct timeval){ .tv_sec = IDLE_SECONDS }, NULL);
	link_read_on(peer->link);
}

/* Gives its link. */
static struct bufferevent *dissolve(struct peer *peer)
{
	struct bufferevent *link = peer->link;

	end_handshake(peer);
	bufferevent_setcb(link, NULL, NULL, NULL, NULL);
	bufferevent_set_timeouts(link, NULL, NULL);
	json_decref(peer->client);
	event_free(peer->ping);
	buffer_free(&peer->body);
	free(peer);
	return link;
}

static void close_peer(struct peer *peer)
{
	if (peer->call)
		call_abandon(peer->call, 0);
	bufferevent_free(dissolve(peer));
}

static void send_note(const struct call *call, const char *type, unsigned status)
{
	link_send_json(peer_of(call)->link, LINK_NOTE,
		       json_pack("{ss si ss ss so}", "type", type, "status", status, "header",
				 call->answer_header, "subject", call->audit.subject, "name",
				 json_from_text(call->audit.subject_name)));
}

static void give(struct call *call, unsigned status, struct buffer *json)
{
	send_note(call, "", status);
	link_send(peer_of(call)->link, LINK_GIVE, json ? json->data : NULL, json ? json->len : 0);
	forget_call(peer_of(call));
}

static void write_piece(struct call *call, const char *type, const void *data, size_t len)
{
	if (!call->stream_type)
		send_note(call, type, 0);
	link_send(peer_of(call)->link, LINK_DATA, data, len);
}

static void end(struct call *call)
{
	send_note(call, "", 0);
	link_send(peer_of(call)->link, LINK_END, NULL, 0);
	forget_call(peer_of(call));
}

static void fail(struct call *call, const struct failure *failure)
{
	send_note(call, "", 0);
	link_send_json(peer_of(call)->link, LINK_FAIL,
		       json_pack("{ss so si sO* si sb}", "fault", fault_name(failure->fault),
				 "message", json_from_text(failure->message), "errno",
				 failure->guest_errno, "paths", failure->paths, "retryAfter",
				 failure->retry_after_s, "isUntried", !call->has_begun));
	forget_call(peer_of(call));
}

static void cut(struct call *call)
{
	close_peer(peer_of(call));
}

static void hold_body(struct call *call, bool hold)
{
	struct peer *peer = peer_of(call);

	if (!(call->operation->traits & TRAIT_STREAMS_BODY))
		return;
	if (!hold && !peer->has_asked_for_body)
		link_send(peer->link, LINK_SEND_BODY, NULL, 0);
	if (!hold && peer->holds_body)
		link_read_on(peer->link);
	peer->has_asked_for_body |= !hold;
	peer->holds_body = hold;
}

static bool is_congested(const struct call *call)
{
	return link_is_congested(peer_of(call)->link);
}

static json_t *describe_client(const struct call *call)
{
	return json_incref(peer_of(call)->client);
}

static void end_joined(struct call *call)
{
	splice_free(call->front_context);
	call_abandon(call, 0);
}

static void on_splice_end(void *call)
{
	end_joined(call);
}

static void join(struct call *call, struct bufferevent *stream)
{
	static const struct front joined = { .cut = end_joined };

	send_note(call, "", 0);
	link_send(peer_of(call)->link, LINK_JOIN, NULL, 0);
	call->front = &joined;
	call->front_context = splice_new(dissolve(peer_of(call)), stream, on_splice_end, call);
}

static json_t *read_input(const json_t *asked)
{
	json_t *input = json_incref(given(asked, "input")), *encoded;
	const char *name;

	json_object_foreach(given(asked, "inBase64"), name, encoded) {
		autojson json_t *items = json_array();

		for_each_text(item, encoded) {
			autobuffer struct buffer bytes = { 0 };

			base64_decode(&bytes, item, strlen(item));
			json_array_append_new(items,
					      json_stringn_nocheck(buffer_text(&bytes), bytes.len));
		}
		json_object_set(input, name,
				flag_or(input, name, false) ? items : json_array_get(items, 0));
	}
	return input;
}

/* The other node has checked the input and the caller's rights, and keeps the audit record. */
static void begin_call(struct peer *peer, const json_t *asked)
{
	static const struct front front = { give, write_piece, end,	     fail,
					    cut,  hold_body,   is_congested, describe_client,
					    join };
	static struct operation unknown = { "", .method = "" };
	struct operation *operation = operation_of_any_front(text_field(asked, "operation"));
	struct call *call = peer->call =
		call_new(peer->core, operation ?: &unknown, NULL, &front, peer);
	struct error err = { FAULT_UNAUTHORIZED, "the key has ended in the meantime" };

	call->is_forwarded = true;
	call->route = json_incref(given(asked, "route"));
	call->port = number_field(asked, "port");
	call->wants_events = flag_or(asked, "wantsEvents", false);
	call->wants_stream = flag_or(asked, "wantsStream", false);
	call->body = &peer->body;
	call->body_bytes = number_field(asked, "bodyBytes");
	copy_text(call->peer, text_field(asked, "peer"));
	copy_text(call->fingerprint, text_field(asked, "fingerprint"));
	buffer_free(&peer->body);
	peer->client = json_incref(given(asked, "client"));
	bufferevent_set_timeouts(peer->link, NULL, NULL);
	timer_set(peer->ping, LINK_PING_SECONDS * 1000L);
	if (!operation || number_field(asked, "version") > LINK_VERSION) {
		call_refuse(
			call, FAULT_UNAVAILABLE,
			"the node for this has an older sbxd; try again when it has been upgraded");
	} else if (caller_from_key_id(peer->core, text_field(asked, "key"), &call->caller, &err) <=
		   0) {
		call_fail(call, &err);
	} else {
		copy_text(call->caller.pass_id, text_field(asked, "pass"));
		call->caller.pass_expires_ns = number_field(asked, "passExpires");
		call->caller.is_tool = flag_or(asked, "isTool", false);
		call->caller.leaves = number_field(asked, "leaves");
		call_run(call, read_input(asked));
	}
}

static void take_client(struct peer *peer, const json_t *asked)
{
	struct handed_over client = { text_field(asked, "peer"), flag_or(asked, "isTls", false),
				      number_field(asked, "hops") };
	const char *to = text_field(asked, "to");
	struct core *core = peer->core;
	struct bufferevent *link = dissolve(peer);

	socket_allow_half_close(link);
	if (text_equal(to, HAND_TO_SSH))
		ssh_forward_take_over(core, text_field(asked, "sandbox"), link, client.hops);
	else if (text_equal(to, HAND_TO_PORTS))
		proxy_take_over(link, &client);
	else
		api_server_take_over(link, &client);
}

static void on_frames(struct bufferevent *link, void *context)
{
	struct peer *peer = context;
	autobuffer struct buffer payload = { 0 };

	for (int type; !peer->holds_body && (type = link_receive(link, &payload));) {
		autojson json_t *asked =
			type == LINK_CALL || type == LINK_CLIENT ? link_parse(&payload) : NULL;

		if (type == LINK_CLIENT && !peer->call) {
			take_client(peer, asked);
			return;
		}
		if (type == LINK_CALL && !peer->call) {
			begin_call(peer, asked);
			return;
		}
		if (peer->call && (type == LINK_BODY || type == LINK_BODY_END)) {
			buffer_append(&peer->body, buffer_text(&payload), payload.len);
			call_take_body(peer->call, type == LINK_BODY_END);
		}
	}
	/* Below that it reads on, which is how the other node's departure is noticed. */
	if (peer->holds_body &&
	    evbuffer_get_length(bufferevent_get_input(link)) >= LINK_OUTPUT_HIGH)
		bufferevent_disable(link, EV_READ);
}

static void on_drained(struct bufferevent *link, void *context)
{
	struct peer *peer = context;

	if (peer->call)
		call_note_drained(peer->call);
}

static void on_event(struct bufferevent *link, short what, void *context)
{
	struct peer *peer = context;

	if (!(what & BEV_EVENT_CONNECTED)) {
		close_peer(peer);
		return;
	}
	end_handshake(peer);
	if (!peer->call)
		forget_call(peer);
}

static void on_ping_due(evutil_socket_t fd, short what, void *context)
{
	struct peer *peer = context;

	if (!peer->call) {
		close_peer(peer);
		return;
	}
	if (!link_is_congested(peer->link))
		link_send(peer->link, LINK_PING, NULL, 0);
	timer_set(peer->ping, LINK_PING_SECONDS * 1000L);
}

static void on_accepted(void *context, int fd, const struct sockaddr *address)
{
	struct core *core = context;

	if (handshakes == HANDSHAKES_MAX)
		close_peer(TAILQ_FIRST(&strangers));

	struct bufferevent *link = link_accept(fd, core->node_id);

	if (!link)
		return;

	struct peer *peer = xcalloc(1, sizeof(*peer));

	*peer = (struct peer){ .core = core, link, .ping = timer_new(on_ping_due, peer) };
	timer_set(peer->ping, HANDSHAKE_MS);
	TAILQ_INSERT_TAIL(&strangers, peer, entry);
	handshakes++;
	bufferevent_setcb(link, on_frames, on_drained, on_event, peer);
}

void peer_server_start(struct core *core, int listen_fd)
{
	acceptor_new(listen_fd, on_accepted, core);
}
