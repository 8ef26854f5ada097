#include "api/sandbox/early_policy.h"

#include "api/sandbox/life.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"

struct notice {
	struct job job;
	struct net_client *net;
	char id[MACHINE_ID_SIZE];
};

static int send_notice(struct job *job, struct error *err)
{
	struct notice *notice = container_of(job, struct notice, job);

	return net_send_override(notice->net, notice->id, err);
}

static void on_sent(struct job *job, const struct error *failure)
{
	autofree struct notice *notice = container_of(job, struct notice, job);

	/* One with no TAP gets the policy along with its next one. */
	if (failure && failure->code != ESRCH)
		log_line("sandbox %s: %s", notice->id, failure->text);
}

static void put_in_force(struct sandbox *sandbox, const struct net_policy *policy)
{
	struct notice *notice = xcalloc(1, sizeof(*notice));
	struct cidr resolved[NET_RESOLVED_MAX];
	struct net_request request = { 0 };

	json_decref(sandbox->early_policy.allow);
	sandbox->early_policy = (struct net_policy){ policy->mode, json_incref(policy->allow) };
	policy_to_request(policy, resolved, resolved_list(&sandbox->dns.resolved, policy, resolved),
			  &request);
	*notice = (struct notice){ .job = { send_notice, .done = on_sent },
				   .net = &sandbox->daemon->host.net };
	memcpy(notice->id, sandbox->row.id, MACHINE_ID_SIZE);
	net_set_override(notice->net, notice->id, &request);
	job_start(&sandbox->daemon->jobs, &notice->job);
}

void early_policy_apply(struct sandbox *sandbox)
{
	struct net_policy policy = sandbox->row.spec.network;
	struct queued_order *queued;
	struct error ignored;

	/* Each change is laid over what those before it leave. */
	json_incref(policy.allow);
	TAILQ_FOREACH(queued, &sandbox->orders, link) {
		if (queued->order.kind != ORDER_SET_NETWORK)
			continue;

		struct fields f = fields_begin(queued->order.network, &ignored);

		policy_read(&f, &policy);
	}
	/* Nothing is opened wide before it is stored. */
	if (policy.mode != NET_INTERNET)
		put_in_force(sandbox, &policy);
	json_decref(policy.allow);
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

void early_policy_drop(struct sandbox *sandbox)
{
	if (!sandbox->early_policy.allow)
		return;
	net_set_override(&sandbox->daemon->host.net, sandbox->row.id, NULL);
	json_decref(sandbox->early_policy.allow);
	sandbox->early_policy.allow = NULL;
}

const struct net_policy *sandbox_policy_in_force(const struct sandbox *sandbox)
{
	return sandbox->early_policy.allow ? &sandbox->early_policy : &sandbox->row.spec.network;
}
