#include "api/model/secrets/grant.h"
#include "api/node/programs/net_client.h"

struct notice {
	struct job job;
	struct net_client *net;
	char id[MACHINE_ID_SIZE];
};

const struct net_facts *node_facts(const struct node *node)
{
	return &node->net.facts;
}

const struct cidr_list *node_closed_ranges(struct node *node)
{
	if (attached_watch_update(&node->closed) < 0)
		log_line("read the host's addresses and routes: %m");
	return &node->closed.all;
}

int node_inquire(struct node *node, enum net_operation operation, const char *id,
		 struct net_reply *reply, struct error *err)
{
	/* A sandbox with no TAP has no counts. */
	return net_ask(&node->net, operation, id, reply, err) < 0 && err->code != ESRCH ? -1 : 0;
}

struct firewall_needs node_firewall_needs(const struct node *node, const struct sandbox_spec *spec)
{
	return (struct firewall_needs){ &spec->network, spec_secret_ports(spec), node->settings };
}

int node_open_addresses(struct node *node, const char *id, uint64_t fingerprint,
			const struct net_rule *rules, unsigned count, struct error *err)
{
	struct net_request request = { .fingerprint = fingerprint,
				       .operation = NET_ADD_RESOLVED,
				       .resolved_count = count };
	struct net_reply reply;

	memcpy(request.rules, rules, count * sizeof(*rules));
	return net_call(&node->net, &request, id, &reply, &(struct fd_list){ 0 }, err);
}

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

void node_override_policy(struct node *node, const char *id, const struct firewall_needs *needs,
			  const struct resolved *resolved)
{
	struct net_rule rules[NET_RESOLVED_MAX];
	struct net_request request = { 0 };

	if (needs)
		firewall_plan(needs, rules, resolved_list(resolved, needs->policy, rules),
			      &request);
	net_set_override(&node->net, id, needs ? &request : NULL);
	if (!needs)
		return;
	struct notice *notice = xcalloc(1, sizeof(*notice));

	*notice = (struct notice){ .job = { send_notice, .done = on_sent }, .net = &node->net };
	memcpy(notice->id, id, MACHINE_ID_SIZE);
	job_start(&notice->job);
}
