#include "api/core/lifecycle/early_policy.h"

#include "api/core/lifecycle/egress.h"
#include "api/core/lifecycle/life.h"

static void put_in_force(struct sandbox *sandbox, const struct net_policy *policy)
{
	policy_free(&sandbox->early_policy);
	sandbox->early_policy = policy_copy(policy);

	struct firewall_needs needs = egress_needs_of(sandbox);

	node_override_policy(sandbox->core->node, sandbox->row.id, &needs, &sandbox->dns.resolved);
	egress_review(sandbox);
}

void early_policy_apply(struct sandbox *sandbox)
{
	struct net_policy policy = policy_copy(&sandbox->row.spec.network);
	struct queued_order *queued;
	struct error ignored;

	/* Each change is laid over what those before it leave. */
	TAILQ_FOREACH(queued, &sandbox->orders, link)
		if (queued->order.kind == ORDER_SET_NETWORK)
			policy_read(queued->order.network, &policy, &ignored);
	/* Nothing is opened wide before it is stored. */
	if (policy.mode != NET_INTERNET || sandbox_policy_in_force(sandbox)->mode == NET_INTERNET)
		put_in_force(sandbox, &policy);
	policy_free(&policy);
}

void early_policy_settle(struct sandbox *sandbox, bool is_stored)
{
	struct queued_order *later = TAILQ_FIRST(&sandbox->orders);

	while ((later = TAILQ_NEXT(later, link)))
		if (later->order.kind == ORDER_SET_NETWORK)
			return;
	if (is_stored)
		early_policy_drop(sandbox);
	else if (sandbox->early_policy.allow)
		put_in_force(sandbox, &sandbox->row.spec.network);
}

void early_policy_renew(struct sandbox *sandbox)
{
	struct net_policy policy = policy_copy(&sandbox->early_policy);

	if (policy.allow)
		put_in_force(sandbox, &policy);
	policy_free(&policy);
}

void early_policy_drop(struct sandbox *sandbox)
{
	if (!sandbox->early_policy.allow)
		return;
	node_override_policy(sandbox->core->node, sandbox->row.id, NULL, NULL);
	policy_free(&sandbox->early_policy);
}

const struct net_policy *sandbox_policy_in_force(const struct sandbox *sandbox)
{
	return sandbox->early_policy.allow ? &sandbox->early_policy : &sandbox->row.spec.network;
}
