/* What is closed to every sandbox of this node, as the daemon sees it. */
#pragma once

#include "api/net/policy.h"

/* As of this moment. It lasts until the next call. For the event loop's thread. */
const struct cidr_list *reach_closed(struct net_client *net);
/* After policy_read, for a request: an entry of its "allow" that could open nothing is a mistake.
 */
void reach_check_entries(struct fields *f, const struct net_policy *policy, struct net_client *net);
