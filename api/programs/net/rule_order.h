/*
 * Linux gives a routing rule that names no priority one less than that of the host's second rule.
 * Beside the gate's, that is 0 for each, and they then apply in the reverse of the usual order.
 * wg-quick counts on the usual one.
 */
#pragma once

#include <linux/netlink.h>

#include "api/programs/net/node.h"

/* For a notice of a new rule. If it is such a one, it gets the priority that it would have had. */
void rule_order_repair(const struct node *node, const struct nlmsghdr *notice);
