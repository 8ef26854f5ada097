/* What sbx-net knows: of the node, and of one sandbox. */
#include "api/routes/sandbox_json.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

struct inquiry {
	struct job job;
	struct daemon *daemon;
	struct exchange *exchange; /* NULL once the client has gone */
	enum net_operation operation;
	char id[MACHINE_ID_SIZE];
	struct net_reply reply;
	json_t *answer;
};

static int ask(struct job *job, struct error *err)
{
	struct inquiry *inquiry = container_of(job, struct inquiry, job);
	int result = net_ask(&inquiry->daemon->host.net, inquiry->operation, inquiry->id,
			     &inquiry->reply, err);

	/* A sandbox with no TAP has no counts. */
	return result < 0 && err->code != ESRCH ? -1 : 0;
}

static json_t *obstacles_to_json(char *lines)
{
	json_t *obstacles = json_array();
	char hook[16], family[16], table[64], chain[64];

	for (char *line; (line = strsep(&lines, "\n"));)
		if (sscanf(line, "%15s %15s %63s %63s", hook, family, table, chain) == 4)
			json_array_append_new(obstacles,
					      json_pack("{ss ss ss ss}", "hook", hook, "family",
							family, "table", table, "chain", chain));
	return obstacles;
}

static void on_answered(struct job *job, const struct error *failure)
{
	autofree struct inquiry *inquiry = container_of(job, struct inquiry, job);
	autojson json_t *answer = inquiry->answer;
	struct net_reply *reply = &inquiry->reply;

	if (!inquiry->exchange)
		return;
	if (failure) {
		answer_failure(inquiry->exchange, failure);
		return;
	}
	if (inquiry->operation == NET_FIND_OBSTACLES)
		json_object_set_new(answer, "obstacles", obstacles_to_json(reply->text));
	else
		json_object_update_new(
			answer, json_pack("{sI sI sI}", "blockedPackets",
					  (json_int_t)reply->blocked_packets, "forgedPackets",
					  (json_int_t)reply->forged_packets, "blockedQueries",
					  (json_int_t)sandbox_blocked_queries(inquiry->daemon,
									      inquiry->id)));
	answer_json(inquiry->exchange, 200, json_incref(answer));
}

static void on_abandoned(struct exchange *exchange)
{
	((struct inquiry *)exchange->context)->exchange = NULL;
}

/* Takes answer over, and adds to it. */
static void inquire(struct request *request, enum net_operation operation, const char *id,
		    json_t *answer)
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };
	struct inquiry *inquiry = xcalloc(1, sizeof(*inquiry));

	*inquiry = (struct inquiry){ { ask, .done = on_answered },
				     request->daemon,
				     request->exchange,
				     operation,
				     .answer = answer };
	snprintf(inquiry->id, sizeof(inquiry->id), "%s", id);
	request->exchange->ops = &ops;
	request->exchange->context = inquiry;
	job_start(&request->daemon->jobs, &inquiry->job);
}

void route_get_sandbox_network(struct request *request)
{
	autorow struct sandbox_row row = { 0 };

	if (!request_find_sandbox(request, &row))
		return;

	json_t *answer = spec_network_to_json(&row.spec);

	json_object_update_new(answer, sandbox_addresses_to_json(request->daemon, row.id));
	json_object_set_new(
		answer, "bandwidthMbitInForce",
		json_real((double)sandbox_bandwidth_in_force(request->daemon, &row) * 8 / 1e6));
	inquire(request, NET_COUNT, row.id, answer);
}

void route_get_network(struct request *request)
{
	const struct daemon_setup *setup = request->daemon->setup;
	const struct net_facts *facts = &request->daemon->host.net.facts;
	json_t *blocked = json_array();
	char ipv6[CIDR_TEXT_SIZE];

	for (unsigned i = 0; i < setup->network.blocked_count; i++)
		json_array_append_new(blocked, json_string(cidr_text(&setup->network.blocked[i])));
	inquire(request, NET_FIND_OBSTACLES, "",
		json_pack("{sb ss ss? sb so ss si sb}", "offline", setup->network.offline, "subnet",
			  cidr_text(&facts->subnet), "ipv6Prefix",
			  facts->ipv6.family ? cidr_format(&facts->ipv6, ipv6) : NULL, "ipv6OnLink",
			  facts->ipv6_is_on_link, "blocked", blocked, "domain", setup->domain,
			  "httpsPort", setup->https.port, "localCa", setup->has_local_ca));
}
