#include "api/programs/net/table.h"

#include <sys/socket.h>

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "api/programs/net/gate.h"
#include "api/programs/net/nft.h"
#include "api/programs/net/tap_sets.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/net/netlink.h"

#define EACH_TAP "{ type ifname; size 8192; flags dynamic; }"

static const struct {
	const char *name, *hook;
} chains[] = {
	{ "refuse", "" },
	{ "turn_away", "" },
	{ "lead", "" },
	{ "to_egress", "" },
	{ "to_host", "" },
	{ "outbound", "" },
	{ "inbound", "" },
	/* Ahead of reassembly, connection tracking and NAT. */
	{ "arrive", "type filter hook prerouting priority -450;" },
	{ "find_relay", "type nat hook prerouting priority -110;" },
	{ "input", "type filter hook input priority filter;" },
	{ "forward", "type filter hook forward priority filter;" },
	{ "leave", "type nat hook postrouting priority srcnat;" },
	/* After the chains in which others use marks. */
	{ "depart", "type filter hook postrouting priority 450;" },
};

/*
 * No rule accepts a packet for belonging to a connection before it has met the policy. So a tighter
 * policy cuts the flows that are open.
 */
static const char rules[] =
	"set blocked " EACH_TAP "\n"
	"set forged " EACH_TAP "\n"
	"set flows " EACH_TAP "\n"
	"set new_flows " EACH_TAP "\n"
	"set flows_in " EACH_TAP "\n"
	"set new_flows_in " EACH_TAP "\n"
	"set relay_packets " EACH_TAP "\n"
	"set closed4 { type ipv4_addr; flags interval; }\n"
	"set closed6 { type ipv6_addr; flags interval; }\n"
	"map lists_out { type ifname : verdict; }\n"
	"map lists_in { type ifname : verdict; }\n"
	"map lists_lead { type ifname : verdict; }\n"

	"chain refuse {\n"
	"  update @blocked { iifname counter }\n"
	"  meta l4proto tcp reject with tcp reset\n"
	"  reject with icmpx type admin-prohibited\n"
	"}\n"
	"chain turn_away {\n"
	"  meta l4proto tcp reject with tcp reset\n"
	"  drop\n"
	"}\n"

	"chain arrive {\n"
	"  iifname != $taps accept\n"
	"  fib saddr . iif oif missing update @forged { iifname counter }\n"
	"  fib saddr . iif oif missing drop\n"
	/* Both can carry a source route. */
	"  ip hdrlength > 5 drop\n"
	"  exthdr rt exists drop\n"
	"  meta mark set 0\n"
	"}\n"
	"chain depart {\n"
	"  oifname $taps meta mark set $checked\n"
	"}\n"
	"chain find_relay {\n"
	"  iifname $taps ip daddr $gateway udp dport 53 dnat ip to $gateway : $relay_udp\n"
	"  iifname $taps ip daddr $gateway tcp dport 53 dnat ip to $gateway : $relay_tcp\n"
	"  iifgroup $listed meta l4proto tcp iifname vmap @lists_lead\n"
	"}\n"
	"chain lead {\n"
	"  iifname $taps meta nfproto ipv4 meta l4proto tcp dnat ip to $gateway : $egress4\n"
	"}\n"
	"chain leave {\n"
	/* A guest that chose the port could take what is meant for a service of the host's. */
	"  ip saddr $subnet ip daddr != $subnet meta l4proto { tcp, udp } masquerade to "
	":52000-65535 fully-random\n"
	"  ip saddr $subnet ip daddr != $subnet masquerade\n"
	"}\n"

	"chain input {\n"
	"  iifname $taps goto to_host\n"
	"  iif != lo ip daddr $gateway drop\n"
	"  iif != lo ip6 daddr $gateway6 drop\n"
	"}\n"
	"chain to_egress {\n"
	/* A guest that names the port itself has not been led. */
	"  ct status & dnat == 0 goto refuse\n"
	"  ct state new update @new_flows { iifname limit rate over 500/second burst 4000 packets "
	"} drop\n"
	"  ct state new add @flows { iifname ct count over 16384 } goto refuse\n"
	"  accept\n"
	"}\n"
	"chain to_host {\n"
	"  iifgroup != { $internet, $listed } goto refuse\n"
	"  ct direction reply ct state established accept\n"
	"  ip daddr $gateway tcp dport $egress4 goto to_egress\n"
	"  ip6 daddr $gateway6 tcp dport $egress6 goto to_egress\n"
	"  ip daddr $gateway update @relay_packets { iifname limit rate over 2000/second burst "
	"2000 packets } drop\n"
	"  ct state new add @flows { iifname ct count over 16384 } goto refuse\n"
	"  ip daddr $gateway udp dport $relay_udp accept\n"
	"  ip daddr $gateway tcp dport $relay_tcp accept\n"
	"  goto refuse\n"
	"}\n"

	"chain forward {\n"
	"  iifname $taps goto outbound\n"
	"  oifname $taps goto inbound\n"
	"}\n"
	"chain outbound {\n"
	"  iifgroup != { $internet, $listed } goto refuse\n"
	"  oifname \"" ANY_TAP "\" goto refuse\n"
	"  ip daddr @closed4 goto refuse\n"
	"  ip6 daddr @closed6 goto refuse\n"
	"  tcp dport 25 goto refuse\n"
	/* What another table has redirected was meant for the host. */
	"  ct status dnat goto refuse\n"
	/* These would leave without NAT. */
	"  ct state invalid,untracked drop\n"
	"  ct state new update @new_flows { iifname limit rate over 500/second burst 4000 packets "
	"} drop\n"
	"  ct state new add @flows { iifname ct count over 16384 } goto refuse\n"
	"  tcp flags & syn == syn tcp option maxseg size set rt mtu\n"
	"  iifgroup $internet accept\n"
	"  iifname vmap @lists_out\n"
	"  goto refuse\n"
	"}\n"
	"chain inbound {\n"
	"  oifgroup != { $internet, $listed } goto turn_away\n"
	"  ct state invalid,untracked drop\n"
	"  meta l4proto { icmp, icmpv6 } ct state related accept\n"
	"  ip saddr @closed4 goto turn_away\n"
	"  ip6 saddr @closed6 goto turn_away\n"
	"  meta nfproto ipv4 ct direction original goto turn_away\n"
	/* Apart from its own, which strangers must not be able to use up. */
	"  ct state new update @new_flows_in { oifname limit rate over 500/second burst 4000 "
	"packets } drop\n"
	"  ct state new add @flows_in { oifname ct count over 16384 } goto turn_away\n"
	"  tcp flags & syn == syn tcp option maxseg size set rt mtu\n"
	"  oifgroup $internet accept\n"
	"  oifname vmap @lists_in\n"
	"  goto turn_away\n"
	"}\n";

static void put_closed(struct buffer *out, const struct node *node)
{
	static const struct cidr everything[] = { { .family = AF_INET }, { .family = AF_INET6 } };
	const struct cidr_list *closed = &node->closed.all;

	if (node->settings.offline)
		tap_sets_replace(out, node, "closed", everything, ARRAY_SIZE(everything));
	else
		tap_sets_replace(out, node, "closed", closed->all, closed->count);
}

int table_update_closed(const struct node *node, struct error *err)
{
	autobuffer struct buffer out = { 0 };

	put_closed(&out, node);
	return nft_run(out.data, err) ? 0 : -1;
}

static void define_names(struct buffer *out, const struct node *node)
{
	struct cidr gateway = address_of_gateway(&node->facts), gateway6 = node_ipv6_gateway(node);

	buffer_printf(out, "define taps = \"%s-*\"\n", node->anchor);
	buffer_printf(out, "define subnet = %s\n", cidr_text(&node->facts.subnet));
	buffer_printf(out, "define gateway = %s\n", cidr_text(&gateway));
	buffer_printf(out, "define gateway6 = %s\n", cidr_text(&gateway6));
	buffer_printf(out, "define relay_udp = %u\n", node->ports[NET_RELAY_UDP]);
	buffer_printf(out, "define relay_tcp = %u\n", node->ports[NET_RELAY_TCP]);
	buffer_printf(out, "define egress4 = %u\n", node->ports[NET_EGRESS_IPV4]);
	buffer_printf(out, "define egress6 = %u\n", node->ports[NET_EGRESS_IPV6]);
	buffer_printf(out, "define internet = %u\n", GROUP_OF(node, NET_INTERNET));
	buffer_printf(out, "define listed = %u\n", GROUP_OF(node, NET_ALLOW_LIST));
	buffer_printf(out, "define checked = %u\n", MARK_CHECKED(node));
}

/* A host that was no router does not become one for its neighbours. Containers' bridges still work.
 */
static void guard_forwarding(struct buffer *out, const char *table, const char *family)
{
	buffer_printf(out,
		      "add rule inet %s forward meta nfproto %s meta iifkind \"bridge\" accept\n",
		      table, family);
	buffer_printf(out,
		      "add rule inet %s forward meta nfproto %s iifname != \"" ANY_TAP
		      "\" oifname != \"" ANY_TAP
		      "\" ct state new,invalid ct status & dnat == 0 drop\n",
		      table, family);
}

int table_install(const struct node *node, struct error *err)
{
	autobuffer struct buffer out = { 0 };

	struct cidr gateway6 = node_ipv6_gateway(node);

	define_names(&out, node);
	buffer_printf(&out, "add table inet %s\n", node->table);
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++) {
		buffer_printf(&out, "add chain inet %s %s { %s }\n", node->table, chains[i].name,
			      chains[i].hook);
		buffer_printf(&out, "flush chain inet %s %s\n", node->table, chains[i].name);
	}
	buffer_printf(&out, "table inet %s {\n%s}\n", node->table, rules);
	put_closed(&out, node);
	if (node->facts.ipv6.family)
		buffer_printf(
			&out,
			"add rule inet %s lead meta nfproto ipv6 meta l4proto tcp dnat ip6 to "
			"[%s]:%u\n",
			node->table, cidr_text(&gateway6), node->ports[NET_EGRESS_IPV6]);
	if (node->settings.has_upstream_proxy)
		buffer_printf(&out,
			      "insert rule inet %s outbound goto refuse\n"
			      "insert rule inet %s inbound goto turn_away\n",
			      node->table, node->table);
	/* Or what is for no sandbox would go back and forth between the host and its router. */
	if (node->facts.ipv6.family && !node->ipv6_link)
		buffer_printf(&out,
			      "add rule inet %s forward ip6 daddr %s oifname != \"" ANY_TAP
			      "\" goto turn_away\n",
			      node->table, cidr_text(&node->facts.ipv6));
	if (node->guards_ipv4)
		guard_forwarding(&out, node->table, "ipv4");
	if (node->guards_ipv6)
		guard_forwarding(&out, node->table, "ipv6");
	nft_forget();
	if (nft_run(out.data, err))
		return 0;
	return error_remedy(err,
			    "the kernel needs nftables with NAT, reject, fib, limit and connlimit");
}

void table_remove(const struct node *node)
{
	autofree char *command = xasprintf("delete table inet %s", node->table);
	struct error ignored;

	nft_run(command, &ignored);
}

int table_install_guard(bool guards_ipv4, bool guards_ipv6, struct error *err)
{
	autobuffer struct buffer out = { 0 };

	buffer_printf(&out, "add table inet " GUARD_TABLE "\n"
			    "add chain inet " GUARD_TABLE
			    " forward { type filter hook forward priority filter; }\n"
			    "flush table inet " GUARD_TABLE "\n");
	if (guards_ipv4)
		guard_forwarding(&out, GUARD_TABLE, "ipv4");
	if (guards_ipv6)
		guard_forwarding(&out, GUARD_TABLE, "ipv6");
	return nft_run(out.data, err) ? 0 : -1;
}

void table_remove_guard(void)
{
	struct error ignored;

	nft_run("delete table inet " GUARD_TABLE, &ignored);
}

int table_watch(void)
{
	struct sockaddr_nl address = { AF_NETLINK, .nl_groups = BIT(NFNLGRP_NFTABLES - 1) };
	autoclose int fd = netlink_open(NETLINK_NETFILTER);

	return fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1
										    : take_fd(&fd);
}

struct loss {
	const char *table;
	bool is_possible, others_have_changed;
};

static void on_change(void *context, const struct nlmsghdr *message)
{
	struct netlink_span attributes = netlink_attributes(message, sizeof(struct nfgenmsg));
	unsigned type = NFNL_MSG_TYPE(message->nlmsg_type);
	struct loss *loss = context;

	/* Tables, chains and rules have the first types, and each names its table first. */
	if (type <= NFT_MSG_DELRULE)
		loss->others_have_changed |= !text_after(
			netlink_text(netlink_find(attributes, NFTA_TABLE_NAME)), "sandboxer");
	if (type == NFT_MSG_DELTABLE)
		loss->is_possible |= text_equal(
			netlink_text(netlink_find(attributes, NFTA_TABLE_NAME)), loss->table);
	/* A TAP's own chains, whose names have a dot, are flushed all the time. */
	if (type == NFT_MSG_DELRULE)
		loss->is_possible |=
			text_equal(netlink_text(netlink_find(attributes, NFTA_RULE_TABLE)),
				   loss->table) &&
			!strchr(netlink_text(netlink_find(attributes, NFTA_RULE_CHAIN)), '.');
}

static bool has_rules(const struct node *node, const char *chain)
{
	autofree char *command = xasprintf("list chain inet %s %s", node->table, chain);
	struct error ignored;
	const char *listing = nft_run(command, &ignored) ?: "";

	return strstr(listing, "ifname") || strstr(listing, "reject") ||
	       strstr(listing, "masquerade");
}

bool table_was_lost(const struct node *node, int watch_fd, bool *others_have_changed)
{
	struct loss loss = { .table = node->table };
	/* A large change overflows the socket, and then only looking tells. */
	bool has_overflowed = netlink_drain(watch_fd, on_change, &loss) < 0;

	*others_have_changed = has_overflowed || loss.others_have_changed;
	if (!has_overflowed && !loss.is_possible)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
		if (!has_rules(node, chains[i].name))
			return true;
	return false;
}
