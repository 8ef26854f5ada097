#include "api/gateway/dns_lookup.h"

#include "api/base/resolver.h"
#include "api/core/lifecycle/early_policy.h"
#include "api/core/lifecycle/egress.h"
#include "api/core/lifecycle/life.h"
#include "api/model/dns/dns_answer.h"
#include "api/model/network/service.h"
#include "lib/base/crc32c.h"

#define QUERIES_PER_SECOND 100
#define QUERIES_BURST 200
/* Of a query that changes the firewall, since all sandboxes wait for one sbx-net. */
#define OPENING_COST_NS (4 * NS_PER_S / QUERIES_PER_SECOND)
#define LOOKUPS_MAX 128
/* Under an allow-list, so that clients ask again long before an address closes. */
#define LISTED_TTL_MAX 60
#define NOTED_MS 1000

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
	struct net_rule *rules;
	unsigned rule_count;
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
	free(lookup->rules);
	free(lookup);
}

/* Only for a sandbox with rules: one with none pays for no log. */
static void note(struct sandbox *sandbox, const char *name, const char *verdict, const char *reason)
{
	const struct net_policy *policy = sandbox_policy_in_force(sandbox);
	struct dns_client *client = &sandbox->dns;
	uint32_t hash = crc32c(name, strlen(name));

	if ((policy_is_open(policy) && !sandbox->is_known_to_egress) ||
	    (hash == client->noted_hash && clock_ms_until(client->noted_until_ns)))
		return;
	client->noted_hash = hash;
	client->noted_until_ns = clock_deadline(NOTED_MS);
	egress_note(sandbox,
		    (struct net_event){ "dns", verdict, name, .reason = reason, .count = 1 });
}

static int open_addresses(struct job *job, struct error *err)
{
	struct lookup *lookup = container_of(job, struct lookup, job);
	return node_open_addresses(lookup->core->node, lookup->id, lookup->fingerprint,
				   lookup->rules, lookup->rule_count, err);
}

static void on_opened(struct job *job, const struct error *failure)
{
	struct lookup *lookup = container_of(job, struct lookup, job);
	struct sandbox *sandbox = life_find(lookup->core, lookup->id);

	if (sandbox && !failure) {
		struct firewall_needs needs = egress_needs_of(sandbox);

		resolved_add(&sandbox->dns.resolved, lookup->query.name, &lookup->answer.addresses,
			     lookup->attachment);
		note(sandbox, lookup->query.name, "allowed", "its addresses were opened");
		if (firewall_leads_other_ports(&needs))
			egress_review(sandbox);
	}
	finish(lookup, failure ? DNS_FAILED : DNS_OK);
}

/* The answer goes out only once its addresses are open, so that the first packet gets through. */
static void open_and_finish(struct lookup *lookup, struct sandbox *sandbox)
{
	const struct net_policy *policy = sandbox_policy_in_force(sandbox);
	const struct dns_addresses *addresses = &lookup->answer.addresses;

	if (policy->mode == NET_ALLOW_LIST &&
	    !resolved_has_all(&sandbox->dns.resolved, lookup->query.name, addresses,
			      lookup->attachment)) {
		lookup->rules = xcalloc(NET_RESOLVED_MAX, sizeof(*lookup->rules));
		for (unsigned i = 0; i < addresses->count; i++)
			policy_open_address(policy, lookup->query.name, &addresses->all[i],
					    lookup->rules, &lookup->rule_count);
	}
	if (!lookup->rule_count) {
		finish(lookup, DNS_OK);
		return;
	}
	sandbox->dns.paid_until_ns += OPENING_COST_NS;
	lookup->fingerprint = policy_fingerprint(policy);
	lookup->job = (struct job){ .work = open_addresses, .done = on_opened };
	job_start(&lookup->job);
}

static bool adapt(struct lookup *lookup, struct sandbox *sandbox, const uint8_t *data, size_t len)
{
	struct firewall_needs needs = egress_needs_of(sandbox);
	autojson json_t *services = egress_services_of(sandbox);
	autocidrs struct cidr_list offered = { 0 };
	struct service service;

	for_each_service(service, services)
		cidr_list_add(&offered, &service.target.range);

	struct dns_rules rules = { node_closed_ranges(lookup->core->node),
				   needs.policy->mode == NET_ALLOW_LIST ? LISTED_TTL_MAX
									: UINT32_MAX,
				   &offered, firewall_leads_web(&needs) };

	return data && dns_answer_adapt(&lookup->answer, data, len, &lookup->query, &rules);
}

static void finish_with(struct lookup *lookup, struct cidr address)
{
	buffer_free(&lookup->answer.message);
	dns_put_address(&lookup->answer.message, &lookup->query, &address, LISTED_TTL_MAX);
	finish(lookup, DNS_OK);
}

static void on_resolved(void *context, const uint8_t *data, size_t len)
{
	struct lookup *lookup = context;
	struct sandbox *sandbox = life_find(lookup->core, lookup->id);

	if (!sandbox) {
		finish(lookup, DNS_FAILED);
		return;
	}

	bool makes_sense = adapt(lookup, sandbox, data, len);

	sandbox->dns.blocked_queries += lookup->answer.has_withheld;
	if (lookup->answer.has_withheld && !lookup->answer.addresses.count)
		note(sandbox, lookup->query.name, "refused", "its address is internal");
	if (!policy_allows_name(sandbox_policy_in_force(sandbox), lookup->query.name))
		finish(lookup, DNS_NO_SUCH_NAME);
	/* Behind a company's proxy, the host's resolver often knows no name of the internet. */
	else if (lookup->core->settings->upstream_proxy && dns_code_of(data, len) != DNS_OK)
		finish_with(lookup, address_of_unresolved());
	else if (!makes_sense)
		finish(lookup, DNS_FAILED);
	else
		open_and_finish(lookup, sandbox);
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

/* A service has its own name, and that of its target. None if the name is neither. */
static struct cidr find_service(const struct sandbox *sandbox, const char *name)
{
	autojson json_t *services = egress_services_of(sandbox);
	struct service each;

	for_each_service(each, services)
		if (service_is_one_host(&each) && !text_equal(name, "localhost") &&
		    (text_equal(each.name, name) || place_has_name(&each.target, name)) &&
		    !policy_denial_of_name(sandbox_policy_in_force(sandbox), name))
			return service_address(&each);
	return (struct cidr){ 0 };
}

/* Or NULL if it may be looked up. The caller frees it. */
static char *why_refused(struct sandbox *sandbox, const char *name)
{
	const struct net_policy *policy = sandbox_policy_in_force(sandbox);
	const char *denial = policy_denial_of_name(policy, name);

	if (denial)
		return xasprintf("the rule \"%s\" denies it", denial);
	if (!policy_allows_name(policy, name))
		return xstrdup("the name is not on the allow list");
	if (sandbox->core->settings->offline)
		return xstrdup("the node is offline");
	return is_about_closed_address(sandbox->core, name) ? xstrdup("its address is internal")
							    : NULL;
}

/* A name that is not allowed does not exist: musl would take a refusal for no answer, and wait. */
static void judge(struct lookup *lookup, struct sandbox *sandbox)
{
	const char *name = lookup->query.name;

	if (!is_within_limits(&sandbox->dns)) {
		sandbox->dns.blocked_queries++;
		finish(lookup, DNS_REFUSED);
		return;
	}

	struct cidr service = find_service(sandbox, name);
	autofree char *refusal = service.family ? NULL : why_refused(sandbox, name);

	if (service.family) {
		finish_with(lookup, service);
	} else if (refusal) {
		sandbox->dns.blocked_queries++;
		note(sandbox, name, "refused", refusal);
		finish(lookup, DNS_NO_SUCH_NAME);
	} else {
		resolver_ask(name, lookup->query.type, on_resolved, lookup);
	}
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

	enum dns_code code = dns_read_query(query, len, &lookup->query);

	if (code == DNS_OK)
		judge(lookup, sandbox);
	else
		finish(lookup, code);
}
