/* The addresses that a sandbox's allowed names last resolved to, for a table that is made anew. */
#pragma once

#include "api/model/net_protocol.h"

struct recent {
	struct recent_address *all; /* the oldest first */
	unsigned count;
};

/* Beyond NET_RESOLVED_MAX, the oldest go. */
void recent_add(struct recent *recent, const struct net_rule *addresses, unsigned count);
/* Those whose time has not run out. Gives how many. */
unsigned recent_list(const struct recent *recent, struct net_rule addresses[NET_RESOLVED_MAX]);
void recent_free(struct recent *recent);
