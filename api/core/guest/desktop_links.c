#include "api/core/guest/desktop_links.h"

#include "api/core/accounts/passes.h"
#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/guest/desktop_call.h"
#include "api/core/guest/tunnel_call.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/unlisted.h"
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

void op_start_desktop(struct call *call)
{
	start_desktop(call, answer_title);
}

void op_open_desktop(struct call *call)
{
	if (admit(call))
		call_become(call, operation_of_any_front("startDesktop"));
}

void op_view_desktop(struct call *call)
{
	tunnel_call_start(call, VNC_PORT, VIEWERS_MAX);
}

void op_stream_desktop(struct call *call)
{
	if (admit(call))
		call_become(call, operation_of_any_front("viewDesktop"));
}
