#include "guest-agent/net/firewall_rules.h"

#include <netinet/in.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <net/if.h>

#include "guest-agent/net/network.h"
#include "lib/base/cleanup.h"
#include "lib/net/netlink.h"

#define TABLE "sandboxer"
#define CHAIN "input"
#define PORT_OFFSET 2 /* of the destination, in TCP and UDP */

/* Two nests that end together. */
struct pair {
	size_t outer, inner;
};

static void put_number(struct buffer *out, uint16_t type, uint32_t value)
{
	netlink_put_u32(out, type, htonl(value));
}

static size_t begin(struct buffer *out, uint16_t type)
{
	struct nfgenmsg header = { .nfgen_family = NFPROTO_IPV6 };
	size_t message = netlink_begin(out, NFNL_SUBSYS_NFTABLES << 8 | type,
				       type == NFT_MSG_DELTABLE ? 0 : NLM_F_CREATE | NLM_F_APPEND,
				       &header, sizeof(header));

	netlink_put_text(out, NFTA_TABLE_NAME, TABLE); /* chains and rules number it alike */
	return message;
}

static struct pair begin_expression(struct buffer *out, const char *name)
{
	size_t element = netlink_begin_nest(out, NFTA_LIST_ELEM);

	netlink_put_text(out, NFTA_EXPR_NAME, name);
	return (struct pair){ element, netlink_begin_nest(out, NFTA_EXPR_DATA) };
}

static void end_pair(struct buffer *out, struct pair pair)
{
	netlink_end_nest(out, pair.inner);
	netlink_end_nest(out, pair.outer);
}

static void put_value(struct buffer *out, uint16_t type, const void *value, size_t len)
{
	size_t nest = netlink_begin_nest(out, type);

	netlink_put(out, NFTA_DATA_VALUE, value, len);
	netlink_end_nest(out, nest);
}

static void compare(struct buffer *out, uint32_t operation, const void *value, size_t len)
{
	struct pair expression = begin_expression(out, "cmp");

	put_number(out, NFTA_CMP_SREG, NFT_REG_1);
	put_number(out, NFTA_CMP_OP, operation);
	put_value(out, NFTA_CMP_DATA, value, len);
	end_pair(out, expression);
}

static void load_meta(struct buffer *out, uint32_t key)
{
	struct pair expression = begin_expression(out, "meta");

	put_number(out, NFTA_META_DREG, NFT_REG_1);
	put_number(out, NFTA_META_KEY, key);
	end_pair(out, expression);
}

static void match_protocol(struct buffer *out, uint8_t protocol)
{
	load_meta(out, NFT_META_L4PROTO);
	compare(out, NFT_CMP_EQ, &protocol, sizeof(protocol));
}

static void match_port(struct buffer *out, uint16_t port)
{
	struct pair expression = begin_expression(out, "payload");

	put_number(out, NFTA_PAYLOAD_DREG, NFT_REG_1);
	put_number(out, NFTA_PAYLOAD_BASE, NFT_PAYLOAD_TRANSPORT_HEADER);
	put_number(out, NFTA_PAYLOAD_OFFSET, PORT_OFFSET);
	put_number(out, NFTA_PAYLOAD_LEN, sizeof(port));
	end_pair(out, expression);
	compare(out, NFT_CMP_EQ, &(uint16_t){ htons(port) }, sizeof(port));
}

static void match_state(struct buffer *out, enum ip_conntrack_info state)
{
	struct pair expression = begin_expression(out, "ct");

	put_number(out, NFTA_CT_DREG, NFT_REG_1);
	put_number(out, NFTA_CT_KEY, NFT_CT_STATE);
	end_pair(out, expression);
	compare(out, NFT_CMP_EQ, &(uint32_t){ NF_CT_STATE_BIT(state) }, sizeof(uint32_t));
}

static struct pair begin_rule(struct buffer *out)
{
	size_t message = begin(out, NFT_MSG_NEWRULE);

	netlink_put_text(out, NFTA_RULE_CHAIN, CHAIN);
	return (struct pair){ message, netlink_begin_nest(out, NFTA_RULE_EXPRESSIONS) };
}

static void end_accepting(struct buffer *out, struct pair rule)
{
	struct pair expression = begin_expression(out, "immediate"), verdict;

	put_number(out, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
	verdict.outer = netlink_begin_nest(out, NFTA_IMMEDIATE_DATA);
	verdict.inner = netlink_begin_nest(out, NFTA_DATA_VERDICT);
	put_number(out, NFTA_VERDICT_CODE, NF_ACCEPT);
	end_pair(out, verdict);
	end_pair(out, expression);
	netlink_end_nest(out, rule.inner);
	netlink_end(out, rule.outer);
}

static void add_chain(struct buffer *out)
{
	size_t message = begin(out, NFT_MSG_NEWCHAIN), hook;

	netlink_put_text(out, NFTA_CHAIN_NAME, CHAIN);
	netlink_put_text(out, NFTA_CHAIN_TYPE, "filter");
	put_number(out, NFTA_CHAIN_POLICY, NF_DROP);
	hook = netlink_begin_nest(out, NFTA_CHAIN_HOOK);
	put_number(out, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_IN);
	put_number(out, NFTA_HOOK_PRIORITY, 0);
	netlink_end_nest(out, hook);
	netlink_end(out, message);
}

static void add_rules(struct buffer *out, const uint16_t *ports, size_t count)
{
	struct pair rule = begin_rule(out);

	load_meta(out, NFT_META_IIF);
	compare(out, NFT_CMP_NEQ, &(uint32_t){ if_nametoindex(NETWORK_INTERFACE) },
		sizeof(uint32_t));
	end_accepting(out, rule);
	rule = begin_rule(out);
	match_state(out, IP_CT_ESTABLISHED);
	end_accepting(out, rule);
	rule = begin_rule(out);
	match_protocol(out, IPPROTO_ICMPV6);
	end_accepting(out, rule);
	for (size_t i = 0; i < 2 * count; i++) {
		rule = begin_rule(out);
		match_protocol(out, i % 2 ? IPPROTO_UDP : IPPROTO_TCP);
		match_port(out, ports[i / 2]);
		end_accepting(out, rule);
	}
}

static void mark_batch(struct buffer *out, uint16_t type)
{
	struct nfgenmsg header = { .res_id = htons(NFNL_SUBSYS_NFTABLES) };

	netlink_end(out, netlink_begin(out, type, 0, &header, sizeof(header)));
}

/* Deleting a table that is not there would fail, so it is added first. */
static void begin_without_table(struct buffer *out)
{
	mark_batch(out, NFNL_MSG_BATCH_BEGIN);
	netlink_end(out, begin(out, NFT_MSG_NEWTABLE));
	netlink_end(out, begin(out, NFT_MSG_DELTABLE));
}

static int commit(struct buffer *batch)
{
	autoclose int fd = netlink_open(NETLINK_NETFILTER);

	mark_batch(batch, NFNL_MSG_BATCH_END);
	return fd < 0 ? -1 : netlink_exchange(fd, batch, NULL, NULL);
}

int firewall_rules_install(const uint16_t *open_ports, size_t count)
{
	autobuffer struct buffer batch = { 0 };

	begin_without_table(&batch);
	netlink_end(&batch, begin(&batch, NFT_MSG_NEWTABLE));
	add_chain(&batch);
	add_rules(&batch, open_ports, count);
	return commit(&batch);
}

int firewall_rules_remove(void)
{
	autobuffer struct buffer batch = { 0 };

	begin_without_table(&batch);
	return commit(&batch);
}
