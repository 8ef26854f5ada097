/* The ways into a sandbox: hosted ports, and keys for SSH. */
#include "api/auth/access.h"
#include "api/proxy/heads.h"
#include "api/proxy/sites.h"
#include "api/routes/agent_request.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define HTTPS_PORT 443
#define PUBLIC_KEY_MAX (16 * KIB)
#define USER_MAX 255

static json_t *site_to_json(const struct site *site)
{
	const struct daemon_setup *setup = site->daemon->setup;
	const struct port_row *row = &site->row;
	autobuffer struct buffer url = { 0 };

	buffer_printf(&url, "https://%s.%s", row->label, setup->domain);
	if (setup->https.port != HTTPS_PORT)
		buffer_printf(&url, ":%u", setup->https.port);
	buffer_printf(&url, "/");
	return json_pack("{si ss ss? so sb sb so}", "port", row->port, "url", url.data, "token",
			 row->is_public ? NULL : row->token, "accessUrl",
			 row->is_public
				 ? json_string(url.data)
				 : json_sprintf("%s?" TOKEN_PARAMETER "=%s", url.data, row->token),
			 "public", row->is_public, "wake", row->wakes, "createdAt",
			 json_from_time(row->created_ns));
}

static bool read_port(struct request *request, uint16_t *port)
{
	uint64_t number = 0;

	if (text_to_number(request->params[1], UINT16_MAX, &number) && (*port = number))
		return true;
	answer_error(request->exchange, 400, "a port is a number from 1 to 65535");
	return false;
}

static struct site *find_site(struct daemon *daemon, const char *sandbox_id, uint16_t port)
{
	struct site *site = NULL;

	while ((site = sites_next_of(daemon, sandbox_id, site)) && site->row.port != port)
		continue;
	return site;
}

void route_host_port(struct request *request)
{
	autorow struct sandbox_row sandbox = { 0 };
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	struct port_row row = { .account = request->account,
				.is_public = fields_bool(&f, "public", false),
				.wakes = fields_bool(&f, "wake", true) };

	if (!read_port(request, &row.port) || !request_fields_ok(request, &f) ||
	    !request_find_sandbox(request, &sandbox) ||
	    (row.is_public &&
	     !request_has_leave(request, TOOLS_HOST_PUBLICLY, "host a port publicly")))
		return;
	/* Either would be a way out that its owner has not given it. */
	if (*request->caller.inside &&
	    (row.is_public || sandbox.spec.network.mode != NET_INTERNET)) {
		answer_error(request->exchange, 403,
			     "a sandbox can host its own ports only with a token, and only if it "
			     "may reach the internet");
		return;
	}
	if (*request->caller.inside && find_site(request->daemon, sandbox.id, row.port)) {
		answer_error(
			request->exchange, 409,
			"that port is hosted already, and only the sandbox's owner can change it");
		return;
	}
	if (*request->caller.inside && sandbox_is_being_changed(request->daemon, sandbox.id)) {
		answer_error(request->exchange, 409, SANDBOX_BEING_CHANGED);
		return;
	}
	row.is_from_inside = *request->caller.inside;
	row.wakes &= !row.is_from_inside;
	memcpy(row.sandbox_id, sandbox.id, MACHINE_ID_SIZE);

	const struct site *before = find_site(request->daemon, sandbox.id, row.port);
	bool opens =
		!before || before->row.is_from_inside || (row.is_public && !before->row.is_public);
	struct site *site = sites_host(request->daemon, row, &err);

	if (site &&
	    (!opens || access_note(request->daemon->db, request->exchange, ACCESS_HOSTED_PORT,
				   site->row.label, sandbox.id, &err) == 0))
		answer_json(request->exchange, 200, site_to_json(site));
	else
		answer_failure(request->exchange, &err);
}

void route_list_ports(struct request *request)
{
	autorow struct sandbox_row sandbox = { 0 };

	if (!request_find_sandbox(request, &sandbox))
		return;

	json_t *ports = json_array();

	for (struct site *site = NULL; (site = sites_next_of(request->daemon, sandbox.id, site));) {
		size_t at = json_array_size(ports);

		while (at && json_integer_value(json_object_get(json_array_get(ports, at - 1),
								"port")) > site->row.port)
			at--;
		json_array_insert_new(ports, at, site_to_json(site));
	}
	answer_json(request->exchange, 200, json_pack("{so}", "ports", ports));
}

void route_unhost_port(struct request *request)
{
	autorow struct sandbox_row sandbox = { 0 };
	struct error err;
	uint16_t port;

	if (!read_port(request, &port) || !request_find_sandbox(request, &sandbox))
		return;

	struct site *site = find_site(request->daemon, sandbox.id, port);

	if (site)
		answer_outcome(request->exchange, sites_revoke(site, &err), &err);
	else
		answer_error(request->exchange, 404, "port %u of sandbox %s is not hosted", port,
			     sandbox.id);
}

/* Gives "TYPE BASE64" without the comment, or NULL. The type must be the one inside, so no option
 * can pass for it. */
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

struct authorization {
	struct agent_request call;
	char *user_and_key;
	int64_t new_access; /* its row, unless the key had installed it before */
};

/* The request has not been sent yet. */
static void note_key(struct agent_request *call)
{
	struct authorization *authorization = container_of(call, struct authorization, call);
	sqlite3 *db = call->daemon->db;
	struct error err;

	if (access_note(db, call->exchange, ACCESS_SSH_KEY, authorization->user_and_key,
			call->sandbox.id, &err) < 0) {
		answer_failure(call->exchange, &err);
		agent_request_end(call);
	} else if (sqlite3_changes(db)) {
		authorization->new_access = sqlite3_last_insert_rowid(db);
	}
}

static void forget_key(struct agent_request *call, const char *message)
{
	struct error ignored;

	db_commit(db_query(call->daemon->db, &ignored, "DELETE FROM access WHERE serial = ?", "i",
			   container_of(call, struct authorization, call)->new_access),
		  false, &ignored);
}

static void free_authorization(struct agent_request *call)
{
	free(container_of(call, struct authorization, call)->user_and_key);
}

void route_authorize_key(struct request *request)
{
	static const struct agent_request_ops ops = { agent_request_confirm, note_key,
						      .on_refused = forget_key,
						      .on_free = free_authorization };
	struct authorization *authorization = xcalloc(1, sizeof(*authorization));
	struct agent_request *call = &authorization->call;
	size_t frame = wire_begin(&call->frames, WIRE_AUTHORIZE_KEY);
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	autofree char *key = read_public_key(fields_string(&f, "publicKey", PUBLIC_KEY_MAX) ?: "");

	const char *user = text_or_null(fields_string(&f, "user", USER_MAX) ?: "") ?: "root";

	authorization->user_and_key = xasprintf("%s %s", user, key ?: "");
	if (strchr(user, ' '))
		fields_fail(&f, "user", "must be a name or a number, with no space");
	if (!key)
		fields_fail(&f, "publicKey",
			    "must be the line in a .pub file, like \"ssh-ed25519 AAAA...\"");
	call->ops = &ops;
	wire_put_text(&call->frames, WIRE_TAG_DATA, key);
	wire_put_text(&call->frames, WIRE_TAG_USER, fields_string(&f, "user", USER_MAX));
	wire_end(&call->frames, frame);
	agent_request_start_if_valid(call, request, &f);
}
