/*
 * All that the daemon can ask of sbx-net, the part of its root helper that keeps TAPs and nftables.
 * A request holds an id, numbers and addresses: never a name or the text of a rule.
 */
#pragma once

#include "api/model/helper_protocol.h"
#include "lib/net/cidr.h"

#define NET_RULES_MAX 672
#define NET_RESOLVED_MAX 1024
#define NET_BLOCKED_MAX 64
/* How long an address that an allowed name resolved to stays open after its last packet. */
#define NET_RESOLVED_SECONDS 3600
/* A sandbox's IPv6 address ends in its id, and this leaves room for enough of that. */
#define NET_IPV6_BITS_MAX 80
#define NET_SUBNET_BITS_MAX 28

/* The first message, which comes from root. */
struct net_settings {
	struct cidr subnet, ipv6; /* either may be none */
	struct cidr blocked[NET_BLOCKED_MAX];
	uint32_t blocked_count;
	bool offline;
	bool has_upstream_proxy; /* then nothing is forwarded: all goes through sbx-egress */
};

enum net_mode {
	NET_INTERNET,
	NET_NONE,
	NET_ALLOW_LIST,
};

/* Of a list. Their order does not matter: the first of these that applies wins. */
enum net_action {
	/* TCP to the range goes to sbx-egress, though the range be closed. */
	NET_LEAD_INTERNAL,
	NET_CLOSE,
	/* TCP to the ports goes to sbx-egress, whatever is open. UDP to them is refused. */
	NET_LEAD,
	/* TCP to the ports goes there if it is open. */
	NET_LEAD_IF_OPEN,
	NET_OPEN,
	/* Opens the resolved addresses. It has neither a range nor ports. */
	NET_OPEN_RESOLVED,
};

/* With no ports it is for every protocol. */
struct net_rule {
	struct cidr range;
	uint16_t port, last_port, action;
};

/* The sockets that come with NET_DESCRIBE. Those for sbx-egress are bound, and do not listen. */
enum net_socket {
	NET_RELAY_UDP,
	NET_RELAY_TCP,
	NET_EGRESS_IPV4,
	NET_EGRESS_IPV6, /* only with a prefix */
	NET_SOCKETS,
};

enum net_operation {
	/* Gives the facts, and the sockets. */
	NET_DESCRIBE = 1,
	/* Puts the policy in force, on a spare TAP if the id has none. Gives the slot and the TAP.
	 */
	NET_ATTACH,
	/* Adds resolved addresses, or gives ESTALE if the fingerprint is not the current one. */
	NET_ADD_RESOLVED,
	/* Gives the counts. */
	NET_COUNT,
	/* Once the monitor has exited. */
	NET_RELEASE,
	/* Gives, as text, other tables' chains that would drop our packets. */
	NET_FIND_OBSTACLES,
	/* As NET_ATTACH, if the id has a TAP. */
	NET_REPLACE,
};

/* It is sent without the rules that it does not use. */
struct net_request {
	uint64_t serial;
	uint64_t fingerprint; /* of the policy. When that changes, resolved addresses are dropped */
	uint32_t operation, mode;
	char id[MACHINE_ID_DIGITS];
	uint32_t rule_count, resolved_count;
	/* The resolved addresses come last. Each has one port, or none. */
	struct net_rule rules[NET_RULES_MAX + NET_RESOLVED_MAX];
};

struct net_facts {
	struct cidr subnet, ipv6;
	bool ipv6_is_on_link;
};

struct net_reply {
	uint64_t serial; /* since a daemon that has died may have left its answer unread */
	int32_t error;	 /* an errno value, or 0 */
	uint32_t slot;
	uint64_t blocked_packets, forged_packets;
	struct net_facts facts;
	char text[1000];
};

static inline size_t net_request_size(const struct net_request *request)
{
	return offsetof(struct net_request, rules) +
	       ((size_t)request->rule_count + request->resolved_count) * sizeof(struct net_rule);
}

static inline bool net_rule_covers(const struct net_rule *rule, const struct cidr *address,
				   uint16_t port)
{
	return cidr_contains(&rule->range, address) &&
	       (!rule->port || (rule->port <= port && port <= rule->last_port));
}
