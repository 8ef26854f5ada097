/* Links to a desktop, and what their page asks for. */
#include "api/desktop/program.h"
#include "api/desktop/viewer.h"
#include "api/http/websocket.h"
#include "api/proxy/heads.h"
#include "api/routes/passes.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define LIFETIME_MS_DEFAULT (UINT64_C(3600) * 1000)

struct link_call {
	struct desktop_call desktop;
	struct pass_row pass;
};

static void start_desktop(struct request *request, const struct pass_row *pass,
			  void (*on_done)(struct desktop_call *desktop))
{
	struct link_call *link = xcalloc(1, sizeof(*link));

	*link = (struct link_call){ { .on_done = on_done }, *pass };
	desktop_call_start(&link->desktop, request, (const char *[]){ "start", NULL }, NULL);
}

static void issue_link(struct desktop_call *desktop)
{
	struct pass_row *pass = &container_of(desktop, struct link_call, desktop)->pass;
	struct agent_request *call = &desktop->call;
	uint64_t lifetime_ns = pass->expires_ns - pass->created_ns;

	/* The time that the desktop took to start is not the link's. */
	pass->created_ns = daemon_now_ns(call->daemon);
	pass->expires_ns = pass->created_ns + lifetime_ns;
	memcpy(pass->sandbox_id, call->sandbox.id, MACHINE_ID_SIZE);
	passes_issue(call->daemon, call->exchange, pass, "/desktop/");
}

void route_create_desktop_link(struct request *request)
{
	struct pass_row pass;

	if (passes_read(request, PASS_DESKTOP, LIFETIME_MS_DEFAULT, &pass))
		start_desktop(request, &pass, issue_link);
}

void route_list_desktop_links(struct request *request)
{
	struct pass_row like = { 0 };

	if (request_find_sandbox_id(request, like.sandbox_id))
		passes_list(request, &like, "links");
}

void route_revoke_desktop_link(struct request *request)
{
	struct pass_row like = { 0 };

	if (request_find_sandbox_id(request, like.sandbox_id) &&
	    passes_revoke(request, &like, request->params[1]))
		exchange_answer(request->exchange, 204, NULL, NULL, 0);
}

static void answer_title(struct desktop_call *desktop)
{
	const struct sandbox_row *sandbox = &desktop->call.sandbox;

	answer_json(desktop->call.exchange, 200,
		    json_pack("{ss}", "title", text_or_null(sandbox->name) ?: sandbox->id));
}

/* A browser hides why a WebSocket failed, so the page asks this first. */
void route_open_desktop(struct request *request)
{
	struct pass_row pass;

	if (passes_admit_body(request, PASS_DESKTOP, &pass))
		start_desktop(request, &pass, answer_title);
}

/* The list of protocols is the one header of a handshake that a page can fill in. */
static void find_secret(const struct exchange *exchange, struct buffer *secret)
{
	const char *protocols = http_header(&exchange->request, "Sec-WebSocket-Protocol");

	while (head_next_item(&protocols, ',', secret))
		if (text_after(buffer_text(secret), KEY_PREFIX))
			return;
}

void route_stream_desktop(struct request *request)
{
	autorow struct sandbox_row sandbox = { 0 };
	autobuffer struct buffer secret = { 0 };
	struct pass_row pass;
	struct error err;

	if (!websocket_is_asked_for(request->exchange)) {
		answer_error(request->exchange, 400, "this takes a WebSocket, of version 13");
		return;
	}
	find_secret(request->exchange, &secret);
	if (!passes_admit(request, PASS_DESKTOP, buffer_text(&secret), &pass) ||
	    !request_find_sandbox(request, &sandbox))
		return;
	if (sandbox_require_running(&sandbox, &err) < 0)
		answer_failure(request->exchange, &err);
	else
		viewer_start(request->daemon, request->exchange, sandbox.id);
}
