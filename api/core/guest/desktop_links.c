#include "api/core/guest/desktop_links.h"

#include "api/core/accounts/passes.h"
#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/guest/desktop_call.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/node/node.h"

#define LIFETIME_MS_DEFAULT (UINT64_C(3600) * 1000)
#define VNC_PORT 5900
#define VIEWERS_MAX 16 /* of one sandbox */

static void start_desktop(struct call *call,
			  void (*on_done)(struct call *call, const struct sandbox_row *sandbox))
{
	desktop_call_start(call, (struct desktop_call){ .on_done = on_done },
			   (const char *[]){ "start", NULL }, NULL);
}

static void issue_link(struct call *call, const struct sandbox_row *sandbox)
{
	passes_issue(call, PASS_DESKTOP, sandbox->id, LIFETIME_MS_DEFAULT, "/desktop/");
}

void op_create_desktop_link(struct call *call)
{
	start_desktop(call, issue_link);
}

void op_list_desktop_links(struct call *call)
{
	autorow struct sandbox_row row = { 0 };

	if (find_sandbox(call, &row))
		passes_list(call, row.id, "links");
}

void op_revoke_desktop_link(struct call *call)
{
	autorow struct sandbox_row row = { 0 };

	if (find_sandbox(call, &row))
		passes_revoke(call, row.id, text_field(call->input, "link"));
}

/* The link's sandbox becomes the input's. It answers if it gives false. */
static bool admit(struct call *call)
{
	struct pass_row pass;

	return passes_admit(call, PASS_DESKTOP, &pass) &&
	       json_object_set_new(call->input, "sandbox", json_string(pass.sandbox_id)) == 0;
}

static void answer_title(struct call *call, const struct sandbox_row *sandbox)
{
	call_give(call, json_pack("{ss}", "title", text_or_null(sandbox->name) ?: sandbox->id));
}

void op_open_desktop(struct call *call)
{
	if (admit(call))
		start_desktop(call, answer_title);
}

static void close_tunnel(struct call *call)
{
	bufferevent_free(call->context);
}

static void fail(struct call *call, const char *why)
{
	close_tunnel(call);
	call_refuse(call, FAULT_SANDBOX_FAILED, "the sandbox's desktop cannot be reached: %s", why);
}

static void on_tunnel_answer(struct bufferevent *tunnel, void *context)
{
	struct call *call = context;
	struct error err;
	int answer = tunnel_take_answer(tunnel, &err);

	if (answer < 0)
		fail(call, err.text);
	if (answer <= 0)
		return;
	call->hooks = NULL;
	audit_note_outcome(call, call->operation->status);
	call->front->join(call, tunnel);
}

static void on_tunnel_event(struct bufferevent *tunnel, short what, void *call)
{
	fail(call, "its agent did not answer");
}

static int admit_viewer(const struct call *call, const struct sandbox_row *sandbox,
			struct error *err)
{
	const struct call *each;
	unsigned count = 0;

	LIST_FOREACH(each, &call->core->calls, link)
		count += each->operation == call->operation &&
			 text_equal(each->subject, sandbox->id);
	if (count >= VIEWERS_MAX)
		return fault_set(err, FAULT_CONFLICT, "a desktop has at most %d viewers; close one",
				 VIEWERS_MAX);
	return sandbox_require_running(sandbox, err);
}

void op_stream_desktop(struct call *call)
{
	static const struct call_hooks hooks = { .on_abandoned = close_tunnel };
	autorow struct sandbox_row sandbox = { 0 };
	struct error err;

	if (!admit(call) || !find_sandbox(call, &sandbox))
		return;
	if (admit_viewer(call, &sandbox, &err) < 0) {
		call_fail(call, &err);
	} else if (!(call->context = tunnel_open(sandbox.id, VNC_PORT, &err))) {
		call_refuse(call, FAULT_SANDBOX_FAILED, "%s", err.text);
	} else {
		copy_text(call->subject, sandbox.id);
		call->hooks = &hooks;
		bufferevent_setcb(call->context, on_tunnel_answer, NULL, on_tunnel_event, call);
		bufferevent_set_timeouts(call->context,
					 &(struct timeval){ .tv_sec = AGENT_TIMEOUT_MS / 1000 },
					 NULL);
	}
}
