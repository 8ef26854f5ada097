/* Where a node's sandboxes are, and where they may never go. */
#pragma once

#include "api/model/net_protocol.h"
#include "lib/net/attached.h"

/* The node's address as its sandboxes see it: their router and their DNS server. */
struct cidr address_of_gateway(const struct net_facts *facts);
unsigned address_slot_count(const struct net_facts *facts);
struct cidr address_of_slot(const struct net_facts *facts, unsigned slot);
/* At or above the count, for one that is no sandbox's. */
unsigned address_to_slot(const struct net_facts *facts, const struct cidr *address);
/* None without a prefix. It is the sandbox's for life, and never another's. */
struct cidr address_of_id(const struct net_facts *facts, const char *id);

/* What is internal on every host, the sandboxes' own, what the operator blocks, and what the host
 * is attached to. */
int addresses_watch_closed(struct attached_watch *closed, const struct net_settings *settings,
			   const struct net_facts *facts, struct error *err);
