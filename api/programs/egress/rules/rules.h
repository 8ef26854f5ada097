/* What the daemon has said of the node, and of one sandbox. */
#pragma once

#include "api/model/network/policy.h"
#include "api/model/network/service.h"
#include "api/model/network/upstream_proxy.h"
#include "lib/net/attached.h"

struct node_rules {
	struct attached_watch closed; /* to all but services */
	struct cidr_list forbidden;   /* to those too: sandboxes, and what the operator blocks */
	bool is_offline, has_proxy;
	struct upstream_proxy proxy;
};

struct entries {
	struct entry *all;
	unsigned count;
};

struct rules {
	struct node_rules *node;
	json_t *description; /* which all else points into */
	struct net_policy policy;
	struct entries allow, deny, resolved;
	json_t *services, *secrets;
	bool trusts_us, keeps_log;
};

int node_rules_read(struct node_rules *node, const json_t *setup, struct error *err);
/* Takes description over. */
struct rules rules_read(struct node_rules *node, json_t *description);
void rules_free(struct rules *rules);
