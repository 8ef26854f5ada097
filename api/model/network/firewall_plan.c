#include "api/model/network/firewall_plan.h"

#include <sys/socket.h>

#include "api/model/network/service.h"
#include "lib/base/fields.h"

/* With more than these, every port is led. */
#define SECRET_PORTS_MAX 16

/* A service takes up to two. */
_Static_assert(2 * POLICY_LIST_MAX + 2 * SERVICES_MAX + SECRET_PORTS_MAX + 8 <= NET_RULES_MAX,
	       "every policy fits");

static void add(struct net_request *request, struct net_rule rule)
{
	request->rules[request->rule_count++] = rule;
}

static void add_place(struct net_request *request, const struct place *place,
		      enum net_action action)
{
	struct net_rule rule = { place->range, place->port, place->last_port, action };

	if (action != NET_LEAD_INTERNAL && place_has_every_port(place))
		rule.port = rule.last_port = 0;
	if (place->range.family)
		add(request, rule);
}

static void add_ports(struct net_request *request, uint16_t first, uint16_t last,
		      enum net_action action)
{
	add(request, (struct net_rule){ .port = first, last, action });
}

/* Whichever account they are for: sbx-egress sees to that. */
static void add_services(struct net_request *request, const struct firewall_needs *needs)
{
	autojson json_t *chosen = policy_choose_services(needs->policy, needs->settings->service);
	struct service service;

	for_each_service(service, chosen) {
		add_place(request, &service.target, NET_LEAD_INTERNAL);
		service.target.range = service_address(&service);
		add_place(request, &service.target, NET_LEAD_INTERNAL);
	}
}

static void add_leads(struct net_request *request, const struct firewall_needs *needs)
{
	static const uint16_t web_ports[] = { PORT_HTTP, PORT_HTTPS };
	bool is_proxied = needs->settings->upstream_proxy && !needs->settings->offline;
	json_t *number;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(web_ports); i++) {
		add_ports(request, web_ports[i], web_ports[i], NET_LEAD);
		if (is_proxied)
			add(request, (struct net_rule){ address_of_unresolved(), web_ports[i],
							web_ports[i], NET_LEAD_INTERNAL });
	}
	if (is_proxied || json_array_size(needs->secret_ports) > SECRET_PORTS_MAX) {
		add_ports(request, 1, UINT16_MAX, NET_LEAD_IF_OPEN);
		return;
	}
	json_array_foreach(needs->secret_ports, i, number) {
		uint16_t port = json_integer_value(number);

		if (!is_web_port(port))
			add_ports(request, port, port, NET_LEAD_IF_OPEN);
	}
}

static void add_lists(struct net_request *request, const struct net_policy *policy)
{
	bool opens_resolved = false;
	struct entry entry;

	for_each_entry(entry, policy->deny)
		add_place(request, &entry.place, NET_CLOSE);
	for_each_entry(entry, policy->allow) {
		add_place(request, &entry.place, NET_OPEN);
		opens_resolved |= entry_opens_addresses(&entry);
	}
	if (opens_resolved)
		add_ports(request, 0, 0, NET_OPEN_RESOLVED);
}

void firewall_plan(const struct firewall_needs *needs, const struct net_rule *resolved,
		   unsigned count, struct net_request *request)
{
	const struct net_policy *policy = needs->policy;

	request->mode = policy->mode;
	request->fingerprint = policy_fingerprint(policy);
	request->rule_count = request->resolved_count = 0;
	if (policy->mode == NET_NONE)
		return;
	add_services(request, needs);
	add_lists(request, policy);
	if (firewall_leads_web(needs))
		add_leads(request, needs);
	/* To sbx-net, the internet with exceptions is a list. With none, it changes no rule. */
	if (policy->mode == NET_INTERNET && request->rule_count) {
		request->mode = NET_ALLOW_LIST;
		add(request, (struct net_rule){ { .family = AF_INET }, .action = NET_OPEN });
		add(request, (struct net_rule){ { .family = AF_INET6 }, .action = NET_OPEN });
	}
	request->resolved_count = count;
	for (unsigned i = 0; i < count; i++)
		request->rules[request->rule_count + i] = resolved[i];
}

bool firewall_leads_web(const struct firewall_needs *needs)
{
	struct entry entry;

	for_each_entry(entry, needs->policy->deny)
		if (*entry.place.name)
			return true;
	for_each_entry(entry, needs->policy->allow)
		if (*entry.place.name && !entry_may_name_service(&entry) &&
		    (entry_allows_port(&entry, PORT_HTTP) || entry_allows_port(&entry, PORT_HTTPS)))
			return true;
	return json_array_size(needs->secret_ports) || needs->settings->upstream_proxy;
}

bool firewall_leads_other_ports(const struct firewall_needs *needs)
{
	json_t *port;
	size_t i;

	json_array_foreach(needs->secret_ports, i, port)
		if (!is_web_port(json_integer_value(port)))
			return true;
	return needs->settings->upstream_proxy;
}

static bool is_about_requests(const json_t *list)
{
	struct entry entry;

	for_each_entry(entry, list)
		if (entry_is_about_requests(&entry))
			return true;
	return false;
}

bool firewall_needs_trust(const struct firewall_needs *needs)
{
	return json_array_size(needs->secret_ports) || is_about_requests(needs->policy->allow) ||
	       is_about_requests(needs->policy->deny);
}
