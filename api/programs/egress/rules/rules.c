#include "api/programs/egress/rules/rules.h"

#include "api/model/addresses.h"
#include "api/model/json_values.h"

static struct cidr range_or_none(const char *text)
{
	struct error ignored;
	struct cidr range;

	return cidr_parse(text, &range, &ignored) < 0 ? (struct cidr){ 0 } : range;
}

int node_rules_read(struct node_rules *node, const json_t *setup, struct error *err)
{
	struct net_facts facts = { range_or_none(text_field(setup, "subnet")),
				   .ipv6 = range_or_none(text_field(setup, "ipv6")) };

	*node = (struct node_rules){ .is_offline = flag_or(setup, "offline", true),
				     given_text(setup, "proxy") };
	cidr_list_add(&node->forbidden, &facts.subnet);
	cidr_list_add(&node->forbidden, &facts.ipv6);
	for_each_text(text, given(setup, "blocked")) {
		struct cidr range = range_or_none(text);

		cidr_list_add(&node->forbidden, &range);
	}
	node->proxy.login =
		given_text(setup, "proxyLogin") ? xstrdup(text_field(setup, "proxyLogin")) : NULL;
	if (node->has_proxy &&
	    upstream_proxy_parse(text_field(setup, "proxy"), &node->proxy.place, err) < 0)
		return -1;
	return addresses_watch_closed(&node->closed, &(struct net_settings){ 0 }, &facts, err);
}

static struct entries read_entries(const json_t *list)
{
	struct entries entries = { xcalloc(json_array_size(list) + 1, sizeof(struct entry)), 0 };

	for (size_t at = 0; entry_next(list, &at, &entries.all[entries.count]);)
		entries.count++;
	return entries;
}

struct rules rules_read(struct node_rules *node, json_t *description)
{
	struct rules rules = { node,
			       description,
			       .resolved = read_entries(given(description, "resolved")),
			       given(description, "services"),
			       given(description, "secrets"),
			       flag_or(description, "trusts", false),
			       flag_or(description, "monitoring", false) };

	policy_load(description, &rules.policy);
	rules.allow = read_entries(rules.policy.allow);
	rules.deny = read_entries(rules.policy.deny);
	return rules;
}

void rules_free(struct rules *rules)
{
	json_decref(rules->description);
	policy_free(&rules->policy);
	free(rules->allow.all);
	free(rules->deny.all);
	free(rules->resolved.all);
	*rules = (struct rules){ 0 };
}
