#include "api/operation/own_call.h"

#include <event2/buffer.h>
#include <sys/socket.h>

#include "api/account/audit.h"
#include "api/aside.h"
#include "api/operation/compose.h"
#include "api/routes/bytes_json.h"
#include "api/routes/router.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

struct own_call {
	struct own_request request;
	struct http_server server;
	struct bufferevent *socket; /* the client's end */
	struct http_parser answer;
	/* Once the answer has ended. */
	struct aside aside;
	bool is_cancelled;
	json_t *value;
	char *text;
};

static void on_request(void *context, struct exchange *exchange)
{
	const struct own_request *request = &((struct own_call *)context)->request;
	struct caller caller;
	struct error err;
	int found = caller_from_key_id(request->daemon, request->outer->tag.key_id, &caller, &err);

	caller.tool_rules = &request->daemon->setup->tool_rules;
	exchange->outer = request->outer;
	if (found < 0)
		answer_error(exchange, 500, "%s", err.text);
	else
		router_serve(request->daemon, exchange, found ? &caller : NULL);
}

static void hang_up(struct own_call *call)
{
	bufferevent_free(call->socket);
	http_server_cut(&call->server, NULL, NULL);
}

static void free_call(struct own_call *call)
{
	http_parser_free(&call->answer);
	json_decref(call->value);
	free(call->text);
	free(call);
}

void own_call_cancel(struct own_call *call)
{
	if (call && call->aside.work) {
		call->is_cancelled = true;
	} else if (call) {
		hang_up(call);
		free_call(call);
	}
}

static json_t *read_value(const struct http_parser *answer)
{
	const char *type = http_header(answer, "Content-Type"), *text = buffer_text(&answer->body);

	if (!type)
		return json_null();
	return text_equal(type, "application/json") ? json_from_any(text, answer->body.len, NULL)
						    : bytes_to_json(text, answer->body.len);
}

static void read_answer(struct aside *aside)
{
	struct own_call *call = container_of(aside, struct own_call, aside);

	call->value = read_value(&call->answer);
	call->text = json_dumps(call->value, JSON_COMPACT | JSON_ENCODE_ANY);
}

static void hand_over(struct aside *aside)
{
	struct own_call *call = container_of(aside, struct own_call, aside);
	json_t *value = call->value;
	struct own_answer answer = { .body = &call->answer.body,
				     .value = value,
				     .text = call->text };
	autofree char *too_large =
		xasprintf("the answer exceeds the limit of %zu KiB; ask for less",
			  (size_t)(call->request.answer_max / KIB));

	if (call->answer.error_status == 413) {
		answer.code = "answer_too_large";
		answer.message = too_large;
	} else if (!value) {
		answer.code = "broken_answer";
		answer.message = "the answer broke off; try again";
	} else if (call->answer.llhttp.status_code >= 300) {
		answer.code = text_field(json_object_get(value, "error"), "code");
		answer.message = text_field(json_object_get(value, "error"), "message");
	}
	if (!call->is_cancelled)
		call->request.on_answer(call->request.context, &answer);
	free_call(call);
}

static void finish(struct own_call *call, bool is_whole)
{
	hang_up(call);
	call->aside = (struct aside){ read_answer, .done = hand_over };
	if (is_whole)
		aside_start(&call->aside, call->answer.body.len);
	else
		hand_over(&call->aside);
}

static void on_readable(struct bufferevent *socket, void *context)
{
	struct own_call *call = context;
	struct evbuffer *input = bufferevent_get_input(socket);
	enum http_step step;

	do {
		size_t len = evbuffer_get_length(input), used;

		step = http_parse(&call->answer, (const char *)evbuffer_pullup(input, len), len,
				  &used);
		evbuffer_drain(input, used);
	} while (step == HTTP_HEAD_DONE || (step == HTTP_NEEDS_MORE && evbuffer_get_length(input)));
	if (step != HTTP_NEEDS_MORE)
		finish(call, step == HTTP_MESSAGE_DONE);
}

static void on_closed(struct bufferevent *socket, short what, void *context)
{
	finish(context, false);
}

struct own_call *own_call_start(const struct own_request *request, struct error *err)
{
	autobuffer struct buffer text = { 0 };
	int pair[2];

	if (compose_request(request->operation, request->input, &text, err) < 0)
		return NULL;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
		error_set(err, errno, "create a socket pair");
		return NULL;
	}

	struct own_call *call = xcalloc(1, sizeof(*call));
	struct event_base *base = request->daemon->base;

	*call = (struct own_call){
		*request,
		{ on_request, call, HTTP_REQUEST_SECONDS, .on_outcome = audit_note_outcome },
		.socket = bufferevent_socket_new(base, pair[0], BEV_OPT_CLOSE_ON_FREE),
	};
	http_parser_init(&call->answer, HTTP_RESPONSE, request->answer_max);
	http_server_start(&call->server, base, -1);
	http_server_adopt(&call->server, pair[1]);
	bufferevent_setcb(call->socket, on_readable, NULL, on_closed, call);
	bufferevent_enable(call->socket, EV_READ);
	bufferevent_write(call->socket, text.data, text.len);
	return call;
}
