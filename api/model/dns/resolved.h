/* The addresses that one sandbox's allowed names have resolved to lately. */
#pragma once

#include <sys/queue.h>

#include "api/model/dns/dns_message.h"

struct resolved {
	LIST_HEAD(, resolved_entry) entries; /* the newest first */
};

/* attachment tells one TAP or policy of the sandbox from the next. */
void resolved_add(struct resolved *resolved, const char *name,
		  const struct dns_addresses *addresses, unsigned attachment);
/* Whether all were added so recently that the firewall need not be told again. */
bool resolved_has_all(const struct resolved *resolved, const char *name,
		      const struct dns_addresses *addresses, unsigned attachment);
/* The rules by which the policy opens them. Gives their count. */
unsigned resolved_list(const struct resolved *resolved, const struct net_policy *policy,
		       struct net_rule rules[NET_RESOLVED_MAX]);
void resolved_free(struct resolved *resolved);
