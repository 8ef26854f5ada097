/* What the host's firewall must do for a policy: what it opens, and what it leads to sbx-egress. */
#pragma once

#include "api/model/network/policy.h"
#include "api/model/settings.h"

struct firewall_needs {
	const struct net_policy *policy;
	const json_t *secret_ports; /* on which its secrets are bound to hosts; or NULL */
	const struct settings *settings;
};

/* Fills in all of a request to sbx-net but its operation and its id. */
void firewall_plan(const struct firewall_needs *needs, const struct net_rule *resolved,
		   unsigned count, struct net_request *request);
/* Whether ports 80 and 443 go to sbx-egress. */
bool firewall_leads_web(const struct firewall_needs *needs);
/* Whether another port does, which sbx-egress then judges by the resolved addresses too. */
bool firewall_leads_other_ports(const struct firewall_needs *needs);
/* Whether sbx-egress may have to see inside TLS, so that the guest must trust its CA. */
bool firewall_needs_trust(const struct firewall_needs *needs);
