#include "api/front/pages/page_calls.h"

#include "api/core/accounts/passes.h"
#include "api/core/guest/desktop_links.h"
#include "api/front/v1/answers.h"
#include "api/front/v1/cookie.h"
#include "api/front/v1/request.h"
#include "api/front/v1/router.h"
#include "api/http/headers.h"
#include "api/http/websocket.h"
#include "api/model/objects/scopes.h"

#define VIEWER_PROTOCOL "binary"
#define TAKES_SECRET                                                                           \
	"{\"type\": \"object\", \"required\": [\"secret\"], \"additionalProperties\": false, " \
	"\"properties\": {\"secret\": {\"type\": \"string\"}}}"
#define TAKES_NOTHING "{}"

static void stream_desktop(struct call *call);

static struct operation page_operations[] = {
	{ "signIn", "POST", "/dashboard/sign-in", op_sign_in, SCOPE_READ, TRAIT_PUBLIC, 200,
	  .schema_text = TAKES_SECRET },
	{ "openDesktop", "POST", "/desktop/open", op_open_desktop, SCOPE_EXEC, TRAIT_PUBLIC, 200,
	  .schema_text = TAKES_SECRET },
	{ "streamDesktop", "GET", "/desktop/stream", stream_desktop, SCOPE_EXEC,
	  TRAIT_PUBLIC | TRAIT_AUDITED, 101, .schema_text = TAKES_NOTHING },
	{ 0 },
};

/* The list of protocols is the one header of a handshake that a page can fill in. */
static void stream_desktop(struct call *call)
{
	struct exchange *exchange = call->front_context;
	const char *protocols = http_header(&exchange->request, "Sec-WebSocket-Protocol");
	autobuffer struct buffer item = { 0 };

	while (head_next_item(&protocols, ',', &item) &&
	       !text_after(buffer_text(&item), KEY_PREFIX))
		continue;
	json_object_set_new(call->input, "secret", json_from_text(buffer_text(&item)));
	if (websocket_is_asked_for(exchange))
		op_stream_desktop(call);
	else
		call_refuse(call, FAULT_INVALID, "this takes a WebSocket, of version 13");
}

static void end_viewing(void *context)
{
	struct call *call = context;

	websocket_free(call->front_context);
	call_abandon(call, 0);
}

static void cut_viewer(struct call *call)
{
	end_viewing(call);
}

static void join(struct call *call, struct bufferevent *stream)
{
	static const struct front viewing = { .cut = cut_viewer };

	call->front = &viewing;
	call->front_context =
		websocket_accept(call->front_context, VIEWER_PROTOCOL, stream, end_viewing, call);
}

/* A script must never see the cookie. */
static void give(struct call *call, unsigned status, struct buffer *json)
{
	json_t *answer = json_loadb(json->data, json->len, 0, NULL);
	autobuffer struct buffer headers = { 0 };

	if (given(answer, "cookie"))
		cookie_set(call->port, text_field(answer, "cookie"), number_field(answer, "maxAge"),
			   &headers);
	json_object_del(answer, "cookie");
	json_object_del(answer, "maxAge");
	autobuffer struct buffer text = json_to_line(answer);

	exchange_answer_json(call->front_context, status, headers.data, &text);
}

bool page_calls_serve(struct core *core, struct exchange *exchange)
{
	autobuffer struct buffer methods = { 0 };
	struct operation *operation = router_find(page_operations, exchange, &methods);
	static struct front front;

	front = http_front;
	front.give = give;
	front.join = join;
	if (operation)
		request_read_input(request_to_call(core, exchange, operation, NULL, &front));
	return operation;
}
