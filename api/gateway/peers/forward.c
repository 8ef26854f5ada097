#include "api/gateway/peers/forward.h"

#include "api/core/audit.h"
#include "api/gateway/peers/link.h"

#define SILENCE_SECONDS (5L * LINK_PING_SECONDS)

struct forward {
	struct call *call;
	struct bufferevent *link;
	void (*on_untried)(struct call *call, const struct error *why);
	char node_id[MACHINE_ID_SIZE], node_name[NAME_SIZE];
	const char *type; /* of its stream */
	unsigned status;
	bool owes_body, sends_body;
};

/* The link can carry another call only if both sides know this one to be over. */
static void end(struct forward *forward, bool is_over)
{
	forward->call->hooks = NULL;
	if (forward->link && is_over && !forward->owes_body)
		link_keep(forward->link, forward->node_id);
	else if (forward->link)
		bufferevent_free(forward->link);
	free(forward);
}

static void on_abandoned(struct call *call)
{
	end(call->context, false);
}

static void on_body(struct call *call, bool complete)
{
	struct forward *forward = call->context;

	if (call->body->len)
		link_send(forward->link, LINK_BODY, call->body->data, call->body->len);
	buffer_consume(call->body, call->body->len);
	forward->owes_body = !complete;
	if (complete)
		link_send(forward->link, LINK_BODY_END, NULL, 0);
	else if (link_is_congested(forward->link))
		call_hold_body(call, true);
}

static void on_link_drained(struct bufferevent *link, void *context)
{
	struct forward *forward = context;

	if (forward->sends_body && forward->owes_body)
		call_hold_body(forward->call, false);
}

static void on_client_drained(struct call *call)
{
	link_read_on(((struct forward *)call->context)->link);
}

/* A call keeps the text, and there are only a few. */
static const char *lasting(const char *type)
{
	static json_t *types;

	types = types ?: json_object();
	if (!given(types, type))
		json_object_set_new(types, type, json_string(type));
	return text_field(types, type);
}

static void take_note(struct forward *forward, const struct buffer *payload)
{
	autojson json_t *note = link_parse(payload);
	struct call *call = forward->call;

	forward->type = lasting(text_field(note, "type"));
	forward->status = number_field(note, "status");
	copy_text(call->answer_header, text_field(note, "header"));
	if (*text_field(note, "subject") || *text_field(note, "name"))
		audit_set_subject(call, text_field(note, "subject"), text_field(note, "name"));
}

static void take_failure(struct forward *forward, const struct buffer *payload)
{
	autojson json_t *failure = link_parse(payload);
	struct error why = { fault_from_name(text_field(failure, "fault")), "" };
	void (*on_untried)(struct call * call, const struct error *why) = forward->on_untried;
	struct call *call = forward->call;

	copy_text(why.text, text_field(failure, "message"));
	end(forward, true);
	call->has_begun = !flag_or(failure, "isUntried", false);
	if (!call->has_begun && fault_status(why.code) == 503)
		on_untried(call, &why);
	else
		call_fail_with(call, &(struct failure){ why.code, text_field(failure, "message"),
							number_field(failure, "errno"),
							given(failure, "paths"),
							number_field(failure, "retryAfter") });
}

static void join(struct forward *forward)
{
	struct bufferevent *stream = forward->link;
	struct call *call = forward->call;

	forward->link = NULL;
	end(forward, false);
	audit_note_outcome(call, call->operation->status);
	bufferevent_set_timeouts(stream, NULL, NULL);
	call->front->join(call, stream);
}

/* Gives false once it has ended. */
static bool take_frame(struct forward *forward, int type, struct buffer *payload)
{
	struct call *call = forward->call;
	unsigned status = forward->status;

	switch (type) {
	case LINK_NOTE:
		take_note(forward, payload);
		return true;
	case LINK_SEND_BODY:
		forward->sends_body = true;
		call_hold_body(call, false);
		return true;
	case LINK_DATA:
		call_write(call, forward->type, buffer_text(payload), payload->len);
		return true;
	case LINK_GIVE:
		end(forward, true);
		call_give_text(call, status, payload);
		return false;
	case LINK_END:
		end(forward, true);
		call_end(call);
		return false;
	case LINK_FAIL:
		take_failure(forward, payload);
		return false;
	case LINK_JOIN:
		join(forward);
		return false;
	default:
		return true;
	}
}

static void on_frames(struct bufferevent *link, void *context)
{
	struct forward *forward = context;
	autobuffer struct buffer payload = { 0 };

	for (int type; (type = link_receive(link, &payload));)
		if (!take_frame(forward, type, &payload))
			return;
	if (call_is_congested(forward->call))
		bufferevent_disable(link, EV_READ);
}

static void watch_for_silence(struct bufferevent *link)
{
	bufferevent_set_timeouts(link, &(struct timeval){ .tv_sec = SILENCE_SECONDS }, NULL);
}

static void on_link_event(struct bufferevent *link, short what, void *context)
{
	struct forward *forward = context, was = *forward;
	bool is_untried = !link_is_established(link);
	struct error why;

	if (what & BEV_EVENT_CONNECTED) {
		watch_for_silence(link);
		return;
	}
	end(forward, false);
	fault_set(&why, FAULT_PASSING, "the node %s does not answer; try again shortly",
		  was.node_name);
	if (is_untried)
		was.on_untried(was.call, &why);
	else
		call_refuse(was.call, FAULT_SANDBOX_FAILED,
			    "the node %s has stopped answering, and may or may not have done this",
			    was.node_name);
}

/* JSON holds only Unicode, and a file's name in a query may be any bytes. */
static json_t *describe_input(json_t *input, json_t *in_base64)
{
	json_t *copy = json_copy(input), *value;
	const char *name;

	json_object_foreach(input, name, value) {
		autofree char *text = json_is_string(value) || json_is_array(value)
					      ? json_dumps(value, JSON_ENCODE_ANY)
					      : xstrdup("");
		autojson json_t *items =
			json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
		json_t *encoded, *item;
		size_t i;

		if (text)
			continue;
		encoded = json_array();
		json_array_foreach(items, i, item)
			json_array_append_new(encoded, json_base64(json_string_value(item),
								   json_string_length(item)));
		json_object_set_new(in_base64, name, encoded);
		json_object_set_new(copy, name, json_boolean(json_is_array(value)));
	}
	return copy;
}

static json_t *describe(struct call *call)
{
	const struct caller *caller = &call->caller;
	json_t *in_base64 = json_object(), *route = json_copy(call->route);
	bool shows_client =
		call->operation->traits & TRAIT_DESCRIBES_CLIENT && call->front->describe_client;

	json_object_set_new(route, "hops", json_integer(number_field(route, "hops") + 1));
	return json_pack("{si ss so so so ss ss sI sb si ss ss si sb sb sI so*}", "version",
			 LINK_VERSION, "operation", call->operation->id, "input",
			 describe_input(call->input, in_base64), "inBase64", in_base64, "route",
			 route, "key", caller->key.id, "pass", caller->pass_id, "passExpires",
			 (json_int_t)caller->pass_expires_ns, "isTool", caller->is_tool, "leaves",
			 caller->leaves, "fingerprint", call->fingerprint, "peer", call->peer,
			 "port", call->port, "wantsEvents", call->wants_events, "wantsStream",
			 call->wants_stream && call->front->join, "bodyBytes",
			 (json_int_t)MIN(call->body_bytes, INT64_MAX), "client",
			 shows_client ? call->front->describe_client(call) : NULL);
}

void forward_call(struct call *call, const struct member *member,
		  void (*on_untried)(struct call *call, const struct error *why))
{
	static const struct call_hooks hooks = { on_body, on_client_drained, on_abandoned };
	struct error why;
	struct bufferevent *link = link_open(member, &why);

	if (!link) {
		on_untried(call, &why);
		return;
	}

	struct forward *forward = xcalloc(1, sizeof(*forward));

	*forward = (struct forward){ call, link, on_untried,
				     .owes_body = call->operation->traits & TRAIT_STREAMS_BODY };
	copy_text(forward->node_id, member->id);
	copy_text(forward->node_name, member->name);
	call->hooks = &hooks;
	call->context = forward;
	if (forward->owes_body)
		call_hold_body(call, true);
	bufferevent_setcb(link, on_frames, on_link_drained, on_link_event, forward);
	if (link_is_established(link))
		watch_for_silence(link);
	link_send_json(link, LINK_CALL, describe(call));
}
