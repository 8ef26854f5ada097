/* Hosted ports. */
#include "api/core/find.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/store/access_rows.h"
#include "api/store/port_rows.h"

#define HTTPS_PORT 443
#define PORTS_OF_SANDBOX_MAX 64

static json_t *port_to_json(const struct settings *settings, const struct port_row *row)
{
	autobuffer struct buffer url = { 0 };

	buffer_printf(&url, "https://%s.%s", row->label, settings->domain);
	if (settings->https.port != HTTPS_PORT)
		buffer_printf(&url, ":%u", settings->https.port);
	buffer_printf(&url, "/");
	return json_pack("{si ss ss? so sb sb sb so}", "port", row->port, "url", url.data, "token",
			 row->is_public ? NULL : row->token, "accessUrl",
			 row->is_public ? json_string(url.data)
					: json_sprintf("%s?" PORT_TOKEN_PARAMETER "=%s", url.data,
						       row->token),
			 "public", row->is_public, "wake", row->wakes, "localhost",
			 row->is_localhost, "createdAt", json_from_time(row->created_ns));
}

/* It answers if it gives false. */
static bool find_ports(struct call *call, struct sandbox_row *sandbox, struct port_list *ports)
{
	struct error err;

	return find_sandbox(call, sandbox) &&
	       (sandbox_list_ports(call->core, sandbox->id, ports, &err) == 0 ||
		call_fail(call, &err));
}

/* The one that the input names, or NULL. */
static const struct port_row *pick(const struct call *call, const struct port_list *ports)
{
	for (size_t i = 0; i < ports->count; i++)
		if (ports->all[i].port == number_field(call->input, "port"))
			return &ports->all[i];
	return NULL;
}

static int admit(struct call *call, const struct sandbox_row *sandbox,
		 const struct port_list *ports, bool is_public, struct error *err)
{
	bool is_inside = *call->caller.inside;

	if (is_public && caller_require_leave(&call->caller, TOOLS_HOST_PUBLICLY,
					      "host a port publicly", err) < 0)
		return -1;
	/* Either would be a way out that its owner has not given it. */
	if (is_inside && (is_public || !policy_is_open(&sandbox->spec.network)))
		return fault_set(err, FAULT_FORBIDDEN,
				 "a sandbox can host its own ports only with a token, and only if "
				 "it may reach the internet");
	if (is_inside && pick(call, ports))
		return fault_set(
			err, FAULT_CONFLICT,
			"that port is hosted already, and only the sandbox's owner can change it");
	if (is_inside && sandbox_is_being_changed(call->core, sandbox->id))
		return fault_set(err, FAULT_CONFLICT, SANDBOX_BEING_CHANGED);
	if (!pick(call, ports) && ports->count >= PORTS_OF_SANDBOX_MAX)
		return fault_set(err, FAULT_CONFLICT,
				 "a sandbox can host at most %d ports; end one first",
				 PORTS_OF_SANDBOX_MAX);
	return 0;
}

static struct port_row draw_port(const struct sandbox_row *sandbox, uint16_t port)
{
	struct port_row row = { .account = sandbox->account, port, .created_ns = clock_wall_ns() };

	memcpy(row.sandbox_id, sandbox->id, MACHINE_ID_SIZE);
	random_hex(row.label + sprintf(row.label, "%u-", port), PORT_LABEL_DIGITS);
	random_hex(row.token + sprintf(row.token, PORT_TOKEN_PREFIX), KEY_DIGITS);
	return row;
}

static int store_port(struct call *call, const struct port_row *row, bool opens, struct error *err)
{
	if (opens && access_rows_note(call->core->store, &call->caller, ACCESS_HOSTED_PORT,
				      row->label, row->sandbox_id, err) < 0)
		return -1;
	return port_rows_put(call->core->store, row, err);
}

/* One that is hosted already keeps its name and its token. */
void op_host_port(struct call *call)
{
	autorow struct sandbox_row sandbox = { 0 };
	autoports struct port_list ports = { 0 };
	struct error err;

	if (!find_ports(call, &sandbox, &ports))
		return;
	const struct port_row *before = pick(call, &ports);
	struct port_row row =
		before ? *before : draw_port(&sandbox, number_field(call->input, "port"));

	row.is_public = flag_or(call->input, "public", false);
	row.is_localhost = flag_or(call->input, "localhost", false);
	row.is_from_inside = *call->caller.inside;
	row.wakes = flag_or(call->input, "wake", true) && !row.is_from_inside;
	bool opens = !before || before->is_from_inside || (row.is_public && !before->is_public);

	if (admit(call, &sandbox, &ports, row.is_public, &err) < 0 ||
	    store_atomically(call->core->store, &err, store_port(call, &row, opens, &err)) < 0) {
		call_fail(call, &err);
		return;
	}
	call->core->ways->review_ports(call->core, sandbox.id);
	call_give(call, port_to_json(call->core->settings, &row));
}

void op_list_hosted_ports(struct call *call)
{
	autorow struct sandbox_row sandbox = { 0 };
	autoports struct port_list ports = { 0 };

	if (!find_ports(call, &sandbox, &ports))
		return;
	json_t *all = json_array();

	for (size_t i = 0; i < ports.count; i++)
		json_array_append_new(all, port_to_json(call->core->settings, &ports.all[i]));
	call_give(call, json_pack("{so}", "ports", all));
}

void op_unhost_port(struct call *call)
{
	autorow struct sandbox_row sandbox = { 0 };
	autoports struct port_list ports = { 0 };
	struct error err;

	if (!find_ports(call, &sandbox, &ports))
		return;
	if (!pick(call, &ports)) {
		call_refuse(call, FAULT_NOT_FOUND, "port %lld of sandbox %s is not hosted",
			    number_field(call->input, "port"), sandbox.id);
		return;
	}
	int result = port_rows_delete(call->core->store, pick(call, &ports)->label, &err);

	call->core->ways->review_ports(call->core, sandbox.id);
	call_give_outcome(call, result, &err);
}
