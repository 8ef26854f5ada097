#include "api/gateway/dns_lookup.h"

#include "api/core/lifecycle/early_policy.h"
#include "api/core/lifecycle/life.h"
#include "api/gateway/resolver.h"
#include "api/model/dns/dns_answer.h"

#define QUERIES_PER_SECOND 100
#define QUERIES_BURST 200
/* Of a query that changes the firewall, since all sandboxes wait for one sbx-net. */
#define OPENING_COST_NS (4 * NS_PER_S / QUERIES_PER_SECOND)
#define LOOKUPS_MAX 128
/* Under an allow-list, so that clients ask again long before an address closes. */
#define LISTED_TTL_MAX 60

struct lookup {
	struct core *core;
	char id[MACHINE_ID_SIZE]; /* the sandbox may go meanwhile */
	unsigned slot;
	struct dns_query query;
	bool is_datagram;
	dns_answerer *answerer;
	void *context;
	struct dns_answer answer;

	/* While the firewall is told of the addresses. */
	struct job job;
	uint64_t fingerprint;
	unsigned attachment;
};

static void finish(struct lookup *lookup, enum dns_code code)
{
	struct sandbox *sandbox = life_find(lookup->core, lookup->id);
	struct buffer *message = &lookup->answer.message;
	bool fits = !lookup->is_datagram || message->len <= lookup->query.udp_size;

	if (sandbox && sandbox->dns.lookups)
		sandbox->dns.lookups--;
	/* Its address may be another's by now. */
	if (!sandbox || !sandbox->machine.has_tap || sandbox->machine.slot != lookup->slot)
		code = DNS_IGNORE;
	if (code != DNS_OK || !fits)
		buffer_free(message);
	if (code == DNS_OK && !fits)
		dns_put_truncated(message, &lookup->query);
	else if (code != DNS_OK && code != DNS_IGNORE)
		dns_put_code(message, &lookup->query, code);
	lookup->answerer(lookup->context, message);
	buffer_free(message);
	free(lookup);
}

static int open_addresses(struct job *job, struct error *err)
{
	struct lookup *lookup = container_of(job, struct lookup, job);
	return node_open_addresses(lookup->core->node, lookup->id, lookup->fingerprint,
				   &lookup->answer.addresses, err);
}

static void on_opened(struct job *job, const struct error *failure)
{
	struct lookup *lookup = container_of(job, struct lookup, job);
	struct sandbox *sandbox = life_find(lookup->core, lookup->id);

	if (sandbox && !failure)
		resolved_add(&sandbox->dns.resolved, lookup->query.name, &lookup->answer.addresses,
			     lookup->attachment);
	finish(lookup, failure ? DNS_FAILED : DNS_OK);
}

/* The answer goes out only once its addresses are open, so that the first packet gets through. */
static void on_resolved(void *context, const uint8_t *data, size_t len)
{
	struct lookup *lookup = context;
	struct sandbox *sandbox = life_find(lookup->core, lookup->id);

	if (!sandbox || !data) {
		finish(lookup, DNS_FAILED);
		return;
	}

	const struct net_policy *policy = sandbox_policy_in_force(sandbox);
	bool is_listed = policy->mode == NET_ALLOW_LIST;
	struct dns_rules rules = { node_closed_ranges(lookup->core->node),
				   is_listed ? LISTED_TTL_MAX : UINT32_MAX };
	bool makes_sense = dns_answer_adapt(&lookup->answer, data, len, &lookup->query, &rules);

	sandbox->dns.blocked_queries += lookup->answer.has_withheld;
	if (!policy_allows_name(policy, lookup->query.name)) {
		finish(lookup, DNS_NO_SUCH_NAME);
	} else if (!makes_sense) {
		finish(lookup, DNS_FAILED);
	} else if (!is_listed || resolved_has_all(&sandbox->dns.resolved, lookup->query.name,
						  &lookup->answer.addresses, lookup->attachment)) {
		finish(lookup, DNS_OK);
	} else {
		sandbox->dns.paid_until_ns += OPENING_COST_NS;
		lookup->fingerprint = policy_fingerprint(policy);
		lookup->job = (struct job){ .work = open_addresses, .done = on_opened };
		job_start(&lookup->job);
	}
}

static bool is_within_limits(struct dns_client *client)
{
	uint64_t now = clock_now_ns(), cost = NS_PER_S / QUERIES_PER_SECOND;

	if (client->lookups > LOOKUPS_MAX || client->paid_until_ns >= now + QUERIES_BURST * cost)
		return false;
	client->paid_until_ns = MAX(client->paid_until_ns, now) + cost;
	return true;
}

static bool is_about_closed_address(struct core *core, const char *name)
{
	struct cidr range = dns_reverse_range(name);

	return range.family && cidr_list_covers(node_closed_ranges(core->node), &range);
}

/* A name that is not allowed does not exist: musl would take a refusal for no answer, and wait. */
static enum dns_code judge(struct sandbox *sandbox, const struct dns_query *query)
{
	enum dns_code code = DNS_OK;

	if (!is_within_limits(&sandbox->dns))
		code = DNS_REFUSED;
	else if (sandbox->core->settings->offline ||
		 !policy_allows_name(sandbox_policy_in_force(sandbox), query->name) ||
		 is_about_closed_address(sandbox->core, query->name))
		code = DNS_NO_SUCH_NAME;
	sandbox->dns.blocked_queries += code != DNS_OK;
	return code;
}

/* Only the name and the type go on, so nothing else in a query can carry data out. */
void dns_lookup(struct sandbox *sandbox, const uint8_t *query, size_t len, bool is_datagram,
		dns_answerer *answerer, void *context)
{
	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	*lookup = (struct lookup){ sandbox->core,
				   .slot = sandbox->machine.slot,
				   .is_datagram = is_datagram,
				   answerer,
				   context,
				   .attachment = sandbox->machine.attachments };
	memcpy(lookup->id, sandbox->row.id, MACHINE_ID_SIZE);
	sandbox->dns.lookups++;

	enum dns_code code =
		dns_read_query(query, len, &lookup->query) ?: judge(sandbox, &lookup->query);

	if (code == DNS_OK)
		resolver_ask(lookup->query.name, lookup->query.type, on_resolved, lookup);
	else
		finish(lookup, code);
}
