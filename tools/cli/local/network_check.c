#include "tools/cli/local/network_check.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* Tables that iptables keeps must be changed with it, or it refuses to read them. */
static char *describe_remedy(const char *family, const char *table, const char *chain,
			     bool forwards)
{
	const char *program = text_equal(family, "ip6") ? "ip6tables" : "iptables";
	bool is_of_iptables =
		text_equal(table, "filter") && text_equal(chain, forwards ? "FORWARD" : "INPUT");

	if (text_equal(table, "firewalld"))
		return xstrdup("firewall-cmd --zone=trusted --add-interface=sbx+");
	if (is_of_iptables && forwards)
		return xasprintf("%s -I FORWARD -i sbx+ -j ACCEPT; %s -I FORWARD -o sbx+ -j ACCEPT "
				 "(with Docker, in DOCKER-USER)",
				 program, program);
	if (is_of_iptables)
		return xasprintf("%s -I INPUT -i sbx+ -j ACCEPT", program);

	autofree char *insert = xasprintf("insert rule %s %s %s", family, table, chain);

	if (forwards)
		return xasprintf("nft '%s iifname \"sbx*\" accept; %s oifname \"sbx*\" accept'",
				 insert, insert);
	return xasprintf("nft '%s iifname \"sbx*\" accept'", insert);
}

static char *describe_obstacle(const json_t *obstacle)
{
	const char *family = text_field(obstacle, "family"), *table = text_field(obstacle, "table"),
		   *chain = text_field(obstacle, "chain");
	bool forwards = text_equal(text_field(obstacle, "hook"), "forward");
	autofree char *remedy = describe_remedy(family, table, chain, forwards);

	return xasprintf("the chain %s of %s %s drops sandboxes' %s. Our policy still holds after "
			 "you run: %s",
			 chain, family, table, forwards ? "traffic" : "DNS queries", remedy);
}

void warn_of_obstacles(const struct client *client)
{
	struct error ignored;
	autojson json_t *network = client_ask(client, "GET", "/v1/network", NULL, &ignored);

	if (json_array_size(json_object_get(network, "obstacles")) &&
	    !json_is_true(json_object_get(network, "offline")))
		log_line("the host's firewall drops sandboxes' traffic; 'sbx doctor' says what to "
			 "change");
}

void check_network(struct report *report, const struct client *client)
{
	struct error err;
	autojson json_t *network = client_ask(client, "GET", "/v1/network", NULL, &err);
	bool offline = json_is_true(json_object_get(network, "offline"));
	json_t *obstacle;
	size_t i;

	if (!network) {
		report_add(report, "network", PROBLEM, "%s", err.text);
		return;
	}
	report_add(report, "network", offline ? NOTE : FINE, "%s, %s",
		   text_field(network, "subnet"), offline ? "offline" : "behind NAT");
	if (*text_field(network, "ipv6Prefix"))
		report_add(report, "ipv6", FINE, "%s, %s", text_field(network, "ipv6Prefix"),
			   json_is_true(json_object_get(network, "ipv6OnLink"))
				   ? "on-link"
				   : "which your router must route to this host");
	else
		report_add(report, "ipv6", NOTE,
			   "none, so sandboxes' IPv6 connections fail at once; give 'sbx up "
			   "--ipv6' a prefix that is routed to this host, or its on-link /64");
	json_array_foreach(json_object_get(network, "obstacles"), i, obstacle) {
		autofree char *text = describe_obstacle(obstacle);

		report_add(report, "firewall", offline ? NOTE : PROBLEM, "%s", text);
	}
}
