/* The network of the node, and that of one sandbox. */
#include "api/core/find.h"
#include "api/core/lifecycle/egress.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/sandboxes/description.h"
#include "api/model/network/service.h"
#include "api/node/node.h"

static int count_packets(struct call *call, struct error *err)
{
	struct net_reply reply = { 0 };

	if (node_inquire(call->core->node, NET_COUNT, call->subject, &reply, err) < 0)
		return -1;
	return json_object_update_new(call->result,
				      json_pack("{sI sI}", "blockedPackets",
						(json_int_t)reply.blocked_packets, "forgedPackets",
						(json_int_t)reply.forged_packets));
}

void op_get_sandbox_network(struct call *call)
{
	autorow struct sandbox_row row = { 0 };
	struct core *core = call->core;

	if (!find_sandbox(call, &row))
		return;
	call->result = spec_network_to_json(&row.spec);
	json_object_update_new(call->result, sandbox_addresses_to_json(core, row.id));
	json_object_update_new(call->result,
			       json_pack("{sf sI}", "bandwidthMbitInForce",
					 (double)sandbox_bandwidth_in_force(core, &row) * 8 / 1e6,
					 "blockedQueries",
					 (json_int_t)sandbox_blocked_queries(core, row.id)));
	copy_text(call->subject, row.id);
	call_start_job(call, count_packets, NULL);
}

static int read_records(struct call *call, struct error *err)
{
	call->result = json_pack("{so}", "records", net_log_list(call->subject));
	return 0;
}

void op_get_network_log(struct call *call)
{
	autorow struct sandbox_row row = { 0 };

	if (!find_sandbox(call, &row))
		return;
	copy_text(call->subject, row.id);
	if (row.spec.monitoring_off)
		call_refuse(call, FAULT_CONFLICT,
			    "it has no network log, since its monitoring is off");
	else
		call_start_job(call, read_records, NULL);
}

void op_list_services(struct call *call)
{
	autojson json_t *offered =
		egress_services_of_account(call->core, call->caller.account.serial);
	json_t *listed = json_array();
	struct service each;

	for_each_service(each, offered)
		json_array_append_new(listed, json_pack("{ss ss}", "name", each.name, "target",
							place_text(&each.target)));
	call_give(call, json_pack("{so}", "services", listed));
}

static int find_obstacles(struct call *call, struct error *err)
{
	char hook[16], family[16], table[64], chain[64];
	struct net_reply reply = { 0 };

	if (node_inquire(call->core->node, NET_FIND_OBSTACLES, call->subject, &reply, err) < 0)
		return -1;
	for (char *line, *lines = reply.text; (line = strsep(&lines, "\n"));)
		if (sscanf(line, "%15s %15s %63s %63s", hook, family, table, chain) == 4)
			json_array_append_new(given(call->result, "obstacles"),
					      json_pack("{ss ss ss ss}", "hook", hook, "family",
							family, "table", table, "chain", chain));
	return 0;
}

void op_get_network(struct call *call)
{
	const struct settings *settings = call->core->settings;
	const struct net_facts *facts = node_facts(call->core->node);
	char ipv6[CIDR_TEXT_SIZE];

	call->result = json_pack("{sb ss ss? sb sO ss si sb s[]}", "offline", settings->offline,
				 "subnet", cidr_text(&facts->subnet), "ipv6Prefix",
				 facts->ipv6.family ? cidr_format(&facts->ipv6, ipv6) : NULL,
				 "ipv6OnLink", facts->ipv6_is_on_link, "blocked", settings->block,
				 "domain", settings->domain, "httpsPort", settings->https.port,
				 "localCa", !settings->tls_cert, "obstacles");
	call_start_job(call, find_obstacles, NULL);
}
