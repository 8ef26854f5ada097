#include "api/core/call.h"
#include "api/model/objects/scopes.h"
#include "api/model/report.h"
#include "api/model/schema.h"
#include "api/node/node.h"
#include "api/store/port_rows.h"
#include "api/store/sandbox_rows.h"

/* Inspections. All but that of the caller are made by sbx-inspect, a process for each. */

#define AT_ONCE_FOR_ACCOUNT 8
#define AT_ONCE_FOR_NODE 64

struct probe {
	LIST_ENTRY(probe) link;
	struct job job;
	struct call *call;
	char *order;
	struct program_watch watch;
	json_t *fallback, *result;
};

static LIST_HEAD(, probe) probes;

static const char *kind_of(const struct call *call)
{
	return strrchr(call->operation->pattern, '/') + 1;
}

static char *own_name(const struct core *core)
{
	return xasprintf("the Sandboxer node of %s", core->settings->domain);
}

static bool is_in_reach(const struct call *call, const struct port_row *port)
{
	autorow struct sandbox_row row = { 0 };
	struct error ignored;

	return sandbox_rows_get(call->core->store, port->sandbox_id, &row, &ignored) > 0 &&
	       caller_reaches(&call->caller, row.id, &row.spec);
}

/* A token is there only for a port that the URL names, and a key that could read it anyway. */
static json_t *own_hosts(const struct call *call)
{
	const char *url = text_field(call->input, "url");
	bool may_read_tokens = caller_has_scopes(&call->caller, SCOPE_NETWORK);
	autoports struct port_list ports = { 0 };
	json_t *hosts = json_object();
	struct error ignored;

	if (*url)
		port_rows_list(call->core->store, NULL, call->caller.account.serial, &ports,
			       &ignored);
	for (size_t i = 0; i < ports.count; i++) {
		const struct port_row *port = &ports.all[i];
		autofree char *name = xasprintf("%s.%s", port->label, call->core->settings->domain);
		bool has_token = may_read_tokens && !port->is_public && strcasestr(url, name);

		if (is_in_reach(call, port))
			json_object_set_new(hosts, name,
					    has_token ? json_string(port->token) : json_null());
	}
	return hosts;
}

static char *write_order(const struct call *call, const char *place)
{
	const struct endpoint *https = &call->core->settings->https;
	char proxy[ENDPOINT_TEXT_SIZE];
	autojson json_t *order =
		json_pack("{ss sO ss s{so so ss si}}", "kind", kind_of(call), "input", call->input,
			  "observedFrom", place, "node", "rules",
			  core_destination_rules(call->core), "ownHosts", own_hosts(call), "proxy",
			  endpoint_format(https, proxy), "httpsPort", https->port);

	return json_dumps(order, JSON_COMPACT);
}

static int run(struct job *job, struct error *err)
{
	struct probe *probe = container_of(job, struct probe, job);
	struct core *core = probe->call->core;
	struct program_run program = { core->host->inspector_fd,
				       (char *[]){ "sbx-inspect", NULL },
				       probe->order,
				       { -1, -1, -1 } };

	probe->result = program_run(core->node, &program, &probe->watch, err);
	return probe->result ? 0 : -1;
}

static void on_done(struct job *job, const struct error *failure)
{
	autofree struct probe *probe = container_of(job, struct probe, job);
	struct call *call = probe->call;
	json_t *schema = given(given(catalog_operations(), call->operation->id), "output");
	struct error err;

	if (failure && failure->code == FAULT_INVALID) {
		call_fail(call, failure);
	} else if (!failure && schema_check(schema, probe->result, &err) == 0) {
		call_give(call, json_incref(probe->result));
	} else {
		report_conclude(probe->fallback, PROBE_FAILED,
				"the inspection broke down or exceeded its limits: %.500s",
				(failure ?: &err)->text);
		call_give(call, json_incref(probe->fallback));
	}
	LIST_REMOVE(probe, link);
	json_decref(probe->fallback);
	json_decref(probe->result);
	free(probe->watch.progress);
	free(probe->order);
	call_release(call);
}

static void on_abandoned(struct call *call)
{
	((struct probe *)call->context)->watch.cancelled = true;
}

/* It answers if it gives false. */
static bool has_room(struct call *call)
{
	unsigned all = 0, own = 0;
	const struct probe *probe;

	LIST_FOREACH(probe, &probes, link) {
		all++;
		own += probe->call->caller.account.serial == call->caller.account.serial;
	}
	if (own < AT_ONCE_FOR_ACCOUNT && all < AT_ONCE_FOR_NODE)
		return true;
	return call_refuse(
		call, FAULT_UNAVAILABLE,
		"an account can have %d inspections at once, and the node %d; wait for one to end",
		AT_ONCE_FOR_ACCOUNT, AT_ONCE_FOR_NODE);
}

void op_inspect(struct call *call)
{
	static const struct call_hooks hooks = { .on_abandoned = on_abandoned };

	if (!has_room(call))
		return;
	struct probe *probe = xcalloc(1, sizeof(*probe));
	autofree char *place = own_name(call->core);

	*probe = (struct probe){ .job = { run, .done = on_done },
				 call_keep(call),
				 write_order(call, place),
				 .fallback = report_new(kind_of(call), place) };
	LIST_INSERT_HEAD(&probes, probe, link);
	call->hooks = &hooks;
	call->context = probe;
	call->skips_sync = true;
	job_start(&probe->job);
}

/* The result may go into a guest, and a gateway may have added credentials by any name. */
static bool is_harmless(const char *name)
{
	static const char *const names[] = {
		"accept",
		"accept-encoding",
		"accept-language",
		"cache-control",
		"connection",
		"content-length",
		"content-type",
		"forwarded",
		"host",
		"mcp-method",
		"mcp-name",
		"mcp-protocol-version",
		"origin",
		"user-agent",
		"via",
		"x-forwarded-for",
		"x-forwarded-host",
		"x-forwarded-port",
		"x-forwarded-proto",
		"x-real-ip",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(name, names[i]))
			return true;
	return text_after(name, "sec-fetch-");
}

void op_inspect_caller(struct call *call)
{
	autojson json_t *client = call->front->describe_client(call);
	autofree char *place = own_name(call->core);
	json_t *report = report_new(kind_of(call), place), *header;
	size_t i;

	json_array_foreach(given(client, "headers"), i, header)
		if (!is_harmless(text_field(header, "name")))
			json_object_set_new(header, "value", json_string("(hidden)"));
	report_add(report, "address", json_string(call->peer));
	report_add(report, "tls", json_incref(given(client, "tls")));
	report_add(report, "headers", json_incref(given(client, "headers")));
	report_conclude(report, POSITIVE, "the request came from %s", call->peer);
	call_give(call, report);
}
