#include "api/core/lifecycle/egress.h"

#include "api/core/lifecycle/early_policy.h"
#include "api/core/lifecycle/life.h"
#include "api/model/addresses.h"
#include "api/model/network/header_rules.h"
#include "api/model/network/service.h"
#include "api/model/secrets/grant.h"
#include "api/store/account_rows.h"
#include "api/store/environment_rows.h"
#include "api/store/sandbox_rows.h"

struct firewall_needs egress_needs_of(const struct sandbox *sandbox)
{
	struct firewall_needs needs = node_firewall_needs(sandbox->core->node, &sandbox->row.spec);

	needs.policy = sandbox_policy_in_force(sandbox);
	return needs;
}

json_t *egress_services_of_account(struct core *core, int64_t account)
{
	struct account_row row;
	struct error ignored;

	if (!json_array_size(core->settings->service) ||
	    account_rows_get(core->store, account, &row, &ignored) <= 0)
		return json_array();
	return services_for_account(core->settings->service, row.id, row.name, row.is_operator);
}

json_t *egress_services_of(const struct sandbox *sandbox)
{
	const struct net_policy *policy = sandbox_policy_in_force(sandbox);

	if (!json_array_size(policy->allow))
		return json_array();

	autojson json_t *offered = egress_services_of_account(sandbox->core, sandbox->row.account);

	return policy_choose_services(policy, offered);
}

/* Their values are the environment's present ones, whichever version the sandbox has. */
static json_t *secrets_of(const struct sandbox *sandbox)
{
	const struct environment_use *use = &sandbox->row.spec.environment;
	autoenvironment struct environment_row latest = { 0 };
	struct error ignored;

	if (spec_bound_ports(&sandbox->row.spec))
		environment_rows_find(sandbox->core->store, sandbox->row.account, use->id, &latest,
				      &ignored);

	json_t *secrets = grant_bound_secrets(use->grant, latest.content);
	autoenvironment struct environment_row named = { 0 };

	if (sandbox->row.spec.header_rules)
		environment_rows_find(sandbox->core->store, sandbox->row.account, RULES_ENVIRONMENT,
				      &named, &ignored);
	header_rules_resolve(sandbox->row.spec.header_rules, named.content, secrets);
	return secrets;
}

static json_t *resolved_of(const struct sandbox *sandbox, const struct firewall_needs *needs)
{
	struct net_rule rules[NET_RESOLVED_MAX];
	unsigned count = firewall_leads_other_ports(needs)
				 ? resolved_list(&sandbox->dns.resolved, needs->policy, rules)
				 : 0;
	json_t *listed = json_array();

	for (const struct net_rule *rule = rules; rule < rules + count; rule++) {
		struct place place = { .range = rule->range, rule->port, rule->last_port };

		json_array_append_new(listed, json_string(place_text(&place)));
	}
	return listed;
}

static bool tell(struct sandbox *sandbox)
{
	struct firewall_needs needs = egress_needs_of(sandbox);
	autojson json_t *description = policy_to_json(needs.policy);

	json_object_update_new(
		description, json_pack("{so so so sb sb}", "services", egress_services_of(sandbox),
				       "resolved", resolved_of(sandbox, &needs), "secrets",
				       secrets_of(sandbox), "trusts", firewall_needs_trust(&needs),
				       "monitoring", !sandbox->row.spec.monitoring_off));
	sandbox->is_known_to_egress = machine_tell_egress(&sandbox->machine, description);
	return sandbox->is_known_to_egress;
}

void egress_review(struct sandbox *sandbox)
{
	if (sandbox->is_known_to_egress)
		tell(sandbox);
}

void egress_review_environment(struct core *core, const struct environment_row *row)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if (text_equal(sandbox->row.spec.environment.id, row->id) ||
		    (sandbox->row.spec.header_rules && sandbox->row.account == row->account))
			egress_review(sandbox);
}

void egress_review_secrets(struct core *core)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if (spec_secret_ports(&sandbox->row.spec) ||
		    json_array_size(core->settings->service))
			egress_review(sandbox);
}

/* The firewall lets no guest send from another's address. */
static bool introduce(void *context, const struct cidr *address)
{
	struct core *core = context;
	const struct net_facts *facts = node_facts(core->node);
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link) {
		struct cidr own = address->family == AF_INET
					  ? address_of_slot(facts, sandbox->machine.slot)
					  : address_of_id(facts, sandbox->row.id);

		if (sandbox->machine.has_tap && cidr_equal(&own, address))
			return tell(sandbox);
	}
	return false;
}

/* Nothing is written to a folder that a job may be removing. */
static bool keeps_log(const struct core *core, const struct sandbox_row *row)
{
	return !row->spec.monitoring_off && row->state != SANDBOX_DELETING &&
	       !(core->stopping && row->ephemeral);
}

/* The last records come when the sandbox has stopped. */
static void on_records(void *context, const char *id, const char *lines, size_t len)
{
	struct core *core = context;
	const struct sandbox *sandbox = life_find(core, id);
	autorow struct sandbox_row stored = { 0 };
	struct error ignored;

	if ((sandbox || sandbox_rows_get(core->store, id, &stored, &ignored) > 0) &&
	    keeps_log(core, sandbox ? &sandbox->row : &stored))
		net_log_append(id, lines, len);
}

void egress_note(struct sandbox *sandbox, struct net_event event)
{
	autojson json_t *records = json_object();
	autobuffer struct buffer line = { 0 };

	if (!keeps_log(sandbox->core, &sandbox->row))
		return;
	event.first_ms = event.last_ms = clock_wall_ns() / NS_PER_MS;
	net_log_add(records, &event, 1);
	net_log_put_line(&line, json_object_iter_value(json_object_iter(records)));
	net_log_append(sandbox->row.id, line.data, line.len);
}

void egress_start(struct core *core)
{
	node_start_egress(core->node, &(struct egress_events){ core, introduce, on_records });
}
