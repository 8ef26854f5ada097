/*
 * A guest can hold up the order in progress for minutes, by not answering. So a policy that waits
 * behind one is put in force at once, and its own order then stores it and applies it again.
 */
#include "api/sandbox/life.h"
#include "lib/alloc.h"

struct early_policy {
	struct job job;
	struct net_client *net;
	char id[MACHINE_ID_SIZE];
	struct net_request request;
};

static int apply(struct job *job, struct error *err)
{
	struct early_policy *early = container_of(job, struct early_policy, job);
	struct net_reply reply;

	return net_call(early->net, &early->request, early->id, &reply, &(struct fd_list){ 0 },
			err);
}

static void on_applied(struct job *job, const struct error *failure)
{
	free(container_of(job, struct early_policy, job));
}

void life_apply_policy_early(struct sandbox *sandbox, json_t *change)
{
	struct early_policy *early = xcalloc(1, sizeof(*early));
	struct sandbox_spec spec = spec_copy(&sandbox->row.spec);
	struct cidr resolved[NET_RESOLVED_MAX];
	struct error err;
	struct fields f = fields_begin(change, &err);

	spec_read_network(&f, &spec);
	early->job = (struct job){ .work = apply, .done = on_applied };
	early->net = &sandbox->daemon->host.net;
	memcpy(early->id, sandbox->row.id, MACHINE_ID_SIZE);
	early->request.operation = NET_REPLACE;
	policy_to_request(&spec.network, resolved,
			  resolved_list(&sandbox->dns.resolved, &spec.network, resolved),
			  &early->request);
	/* Nothing is opened wide before it is stored. */
	if (spec.network.mode == NET_INTERNET)
		free(early);
	else
		job_start(&sandbox->daemon->jobs, &early->job);
	spec_free(&spec);
}
