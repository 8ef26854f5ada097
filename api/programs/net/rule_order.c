#include "api/programs/net/rule_order.h"

#include <linux/fib_rules.h>

#include "api/programs/net/gate.h"
#include "lib/base/cleanup.h"
#include "lib/net/rtnetlink.h"

static struct netlink_span attributes_of(const struct nlmsghdr *rule)
{
	return netlink_attributes(rule, sizeof(struct fib_rule_hdr));
}

static uint32_t priority_of(const struct nlmsghdr *rule)
{
	return netlink_u32(netlink_find(attributes_of(rule), FRA_PRIORITY));
}

/* Ours pass for the kernel's. */
static bool is_kernels(const struct nlmsghdr *rule)
{
	struct netlink_span protocol = netlink_find(attributes_of(rule), FRA_PROTOCOL);

	return protocol.len && *protocol.data == RTPROT_KERNEL;
}

static void note_first_priority(void *context, const struct nlmsghdr *rule)
{
	uint32_t *first = context;

	if (!*first && !(priority_of(rule) == GATE_WAY_IN_PRIORITY && is_kernels(rule)))
		*first = priority_of(rule);
}

static int change(const struct node *node, uint16_t type, const struct nlmsghdr *rule,
		  uint32_t priority)
{
	autobuffer struct buffer request = { 0 };
	size_t message = netlink_begin(&request, type, type == RTM_NEWRULE ? NLM_F_CREATE : 0,
				       NLMSG_DATA(rule), NLMSG_PAYLOAD(rule, 0));

	netlink_put_u32(&request, FRA_PRIORITY, priority);
	netlink_end(&request, message);
	return netlink_exchange(node->route_fd, &request, NULL, NULL);
}

void rule_order_repair(const struct node *node, const struct nlmsghdr *notice)
{
	const struct fib_rule_hdr *rule = NLMSG_DATA(notice);
	uint32_t first = 0;

	if (priority_of(notice) || is_kernels(notice) || rule->table == RT_TABLE_LOCAL ||
	    rtnetlink_dump(node->route_fd, RTM_GETRULE, rule->family, note_first_priority, &first) <
		    0 ||
	    first < 2 || change(node, RTM_NEWRULE, notice, first - 1) < 0)
		return;
	/* Its owner may have deleted it meanwhile, or another daemon may have moved it. */
	if (change(node, RTM_DELRULE, notice, 0) < 0)
		change(node, RTM_DELRULE, notice, first - 1);
}
