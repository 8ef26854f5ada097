#include "api/core/guest/agent_request.h"
#include "api/node/node.h"
#include "api/store/access_rows.h"

struct authorization {
	struct agent_request request;
	struct buffer frames;
	char *user_and_key;
	int64_t new_access; /* its row, unless the caller's key had installed it before */
};

static struct authorization *authorization_of(struct agent_request *request)
{
	return container_of(request, struct authorization, request);
}

/*
 * Gives "TYPE BASE64" without the comment, or NULL. The type must be the one inside, so no option
 * can pass for it.
 */
static char *read_public_key(const char *text)
{
	autofree char *copy = xstrdup(text);
	autobuffer struct buffer blob = { 0 }, start = { 0 };
	char *rest, *type = strtok_r(copy, " \t", &rest), *data = strtok_r(NULL, " \t\r\n", &rest);

	if (!type || !data || !text_is_name(type, 64, "-@.") ||
	    !base64_decode(&blob, data, strlen(data)))
		return NULL;
	ssh_put_text(&start, type);
	return blob.len > start.len && memcmp(blob.data, start.data, start.len) == 0
		       ? xasprintf("%s %s", type, data)
		       : NULL;
}

static void send_key(struct waiter *waiter, const struct error *failure)
{
	struct agent_request *request = container_of(waiter, struct agent_request, waiter);

	if (!failure) {
		agent_link_send(request->link, &authorization_of(request)->frames);
		return;
	}
	call_fail(request->call, failure);
	agent_request_end(request);
}

/* Its row must last before the guest has it, or a revocation could miss it. */
static void note_key(struct agent_request *request)
{
	struct authorization *authorization = authorization_of(request);
	struct call *call = request->call;
	struct error err;

	request->waiter.on_done = send_key;
	authorization->new_access =
		access_rows_note(call->core->store, &call->caller, ACCESS_SSH_KEY,
				 authorization->user_and_key, request->sandbox.id, &err);
	if (authorization->new_access < 0)
		send_key(&request->waiter, &err);
	else
		store_await_sync(call->core->store, &request->waiter);
}

static void forget_key(struct agent_request *request, const char *message)
{
	struct error ignored;

	access_rows_delete(request->call->core->store, authorization_of(request)->new_access,
			   &ignored);
}

static void on_free(struct agent_request *request)
{
	buffer_free(&authorization_of(request)->frames);
	free(authorization_of(request)->user_and_key);
}

void op_install_ssh_key(struct call *call)
{
	static const struct agent_request_ops ops = { agent_request_confirm, note_key,
						      .on_refused = forget_key, on_free };
	struct authorization *authorization = xcalloc(1, sizeof(*authorization));
	struct buffer *frames = &authorization->frames;
	autofree char *key = read_public_key(text_field(call->input, "publicKey"));
	const char *user = text_or_null(text_field(call->input, "user")) ?: "root";

	if (strchr(user, ' '))
		call_refuse_field(call, "user", "must be a name or a number, with no space");
	if (!key)
		call_refuse_field(call, "publicKey",
				  "must be the line in a .pub file, like \"ssh-ed25519 AAAA...\"");
	authorization->request.ops = &ops;
	authorization->user_and_key = xasprintf("%s %s", user, key ?: "");
	wire_begin(frames, WIRE_AUTHORIZE_KEY);
	wire_put_text(frames, WIRE_TAG_DATA, key);
	wire_put_text(frames, WIRE_TAG_USER, given_text(call->input, "user"));
	wire_end(frames, 0);
	agent_request_start(&authorization->request, call);
}
