#include "api/programs/net/tap_sets.h"

#include "api/programs/net/nft.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

#define RESOLVED_MAX 8192

static const struct family {
	int number, digit;
	const char *header;
} families[] = { { AF_INET, 4, "ip" }, { AF_INET6, 6, "ip6" } };

/* Each TAP's chains, which the table finds in maps of these names. */
enum way {
	OUT,
	IN,
	LEAD,
	WAYS
};

static const char *const way_names[WAYS] = { "out", "in", "lead" };
static const char *const protocols[] = { "tcp", "udp" };

/* "resolved" has addresses, and "ports" has an address and a port in each element. */
static const char *const set_names[] = { "allowed", "resolved", "ports" };

struct list {
	struct buffer *out;
	const char *table, *tap;
	const struct net_rule *rules, *end;
};

#define for_each(item, array) \
	for (typeof(*(array)) *(item) = (array); (item) < (array) + ARRAY_SIZE(array); (item)++)

static void declare_list(struct buffer *out, const struct node *node, const char *tap)
{
	for_each(family, families) {
		buffer_printf(out,
			      "add set inet %s %s.allowed%d { type ipv%d_addr; flags interval; }\n",
			      node->table, tap, family->digit, family->digit);
		buffer_printf(out,
			      "add set inet %s %s.resolved%d { type ipv%d_addr; flags "
			      "dynamic,timeout; timeout %ds; size %d; }\n",
			      node->table, tap, family->digit, family->digit, NET_RESOLVED_SECONDS,
			      RESOLVED_MAX);
		buffer_printf(out,
			      "add set inet %s %s.ports%d { type ipv%d_addr . inet_service; flags "
			      "dynamic,timeout; timeout %ds; size %d; }\n",
			      node->table, tap, family->digit, family->digit, NET_RESOLVED_SECONDS,
			      RESOLVED_MAX);
	}
	for_each(way, way_names) {
		buffer_printf(out, "add chain inet %s %s.%s\n", node->table, tap, *way);
		buffer_printf(out, "flush chain inet %s %s.%s\n", node->table, tap, *way);
		buffer_printf(out, "add element inet %s lists_%s { \"%s\" : jump %s.%s }\n",
			      node->table, *way, tap, tap, *way);
	}
}

/* Gives the buffer, for the rest of the rule. */
static struct buffer *begin_rule(const struct list *list, enum way way)
{
	buffer_printf(list->out, "add rule inet %s %s.%s ", list->table, list->tap, way_names[way]);
	return list->out;
}

static const char *far_address(enum way way)
{
	return way == IN ? "saddr" : "daddr";
}

static const char *far_port(enum way way)
{
	return way == IN ? "sport" : "dport";
}

/* A port is the far end's only in a flow that the guest has begun. */
static const char *own_flow(enum way way)
{
	return way == IN ? "ct direction reply" : "ct direction original";
}

/* Only TCP is ever led. */
static unsigned protocol_count(enum way way)
{
	return way == LEAD ? 1 : ARRAY_SIZE(protocols);
}

static void put_rule(const struct list *list, enum way way, const struct net_rule *rule,
		     unsigned count, const char *verdict)
{
	for (unsigned i = 0; i < (rule->port ? count : 1); i++) {
		struct buffer *out = begin_rule(list, way);

		if (rule->range.family)
			buffer_printf(out, "%s %s %s ",
				      rule->range.family == AF_INET ? "ip" : "ip6",
				      far_address(way), cidr_text(&rule->range));
		if (rule->port)
			buffer_printf(out, "%s %s %s %u", own_flow(way), protocols[i],
				      far_port(way), rule->port);
		if (rule->last_port != rule->port)
			buffer_printf(out, "-%u", rule->last_port);
		buffer_printf(out, " %s\n", verdict);
	}
}

static void put_rules(const struct list *list, enum way way, enum net_action action,
		      const char *verdict)
{
	/* What is open for every protocol is in a set. UDP is refused only where QUIC would be. */
	for (const struct net_rule *rule = list->rules; rule < list->end; rule++)
		if (rule->action == action && (action != NET_OPEN || rule->port))
			put_rule(list, way, rule,
				 action == NET_LEAD_IF_OPEN ? 1 : protocol_count(way), verdict);
}

static bool has_action(const struct list *list, enum net_action action)
{
	for (const struct net_rule *rule = list->rules; rule < list->end; rule++)
		if (rule->action == action)
			return true;
	return false;
}

static void put_lookup(const struct list *list, const char *key, const char *set,
		       const struct family *family, const char *verdict)
{
	buffer_printf(list->out, "%s @%s.%s%d update @%s.%s%d { %s } %s\n", key, list->tap, set,
		      family->digit, list->tap, set, family->digit, key, verdict);
}

static void put_resolved(const struct list *list, enum way way, const struct family *family,
			 const char *verdict)
{
	autofree char *address = xasprintf("%s %s", family->header, far_address(way));

	begin_rule(list, way);
	put_lookup(list, address, "resolved", family, verdict);
	for (unsigned i = 0; i < protocol_count(way); i++) {
		autofree char *key = xasprintf("%s . %s %s", address, protocols[i], far_port(way));

		buffer_printf(begin_rule(list, way), "%s ", own_flow(way));
		put_lookup(list, key, "ports", family, verdict);
	}
}

static void put_open(const struct list *list, enum way way, const char *verdict)
{
	for_each(family, families) {
		buffer_printf(begin_rule(list, way), "%s %s @%s.allowed%d %s\n", family->header,
			      far_address(way), list->tap, family->digit, verdict);
		if (has_action(list, NET_OPEN_RESOLVED))
			put_resolved(list, way, family, verdict);
	}
	put_rules(list, way, NET_OPEN, verdict);
}

/* What is not led goes on to be forwarded, or to be refused there. */
static void put_leads(const struct list *list)
{
	const char *separator = "";

	put_rules(list, LEAD, NET_LEAD_INTERNAL, "goto lead");
	if (!has_action(list, NET_LEAD))
		return;
	buffer_printf(begin_rule(list, LEAD), "ip daddr @closed4 return\n");
	buffer_printf(begin_rule(list, LEAD), "ip6 daddr @closed6 return\n");
	buffer_printf(begin_rule(list, LEAD), "tcp dport 25 return\n");
	put_rules(list, LEAD, NET_CLOSE, "return");
	put_rules(list, LEAD, NET_LEAD, "goto lead");
	if (!has_action(list, NET_LEAD_IF_OPEN))
		return;
	buffer_printf(begin_rule(list, LEAD), "tcp dport != { ");
	for (const struct net_rule *rule = list->rules; rule < list->end; rule++) {
		if (rule->action != NET_LEAD_IF_OPEN)
			continue;
		buffer_printf(list->out, "%s%u", separator, rule->port);
		if (rule->last_port != rule->port)
			buffer_printf(list->out, "-%u", rule->last_port);
		separator = ", ";
	}
	buffer_printf(list->out, " } return\n");
	put_open(list, LEAD, "goto lead");
}

/* A flow that would be led now, but was forwarded when it began, is cut. */
static void put_filter(const struct list *list, enum way way, const char *refusal)
{
	put_rules(list, way, NET_CLOSE, refusal);
	put_rules(list, way, NET_LEAD, refusal);
	put_rules(list, way, NET_LEAD_IF_OPEN, refusal);
	put_open(list, way, "accept");
}

/* The kernel takes no range that overlaps another. Of two that are equal, the first counts. */
static bool is_covered(const struct cidr *ranges, unsigned count, unsigned index)
{
	for (unsigned i = 0; i < count; i++)
		if (cidr_contains(&ranges[i], &ranges[index]) &&
		    (i < index || ranges[i].bits < ranges[index].bits))
			return true;
	return false;
}

static struct buffer list_elements(const struct cidr *ranges, unsigned count,
				   const struct family *family)
{
	struct buffer elements = { 0 };

	for (unsigned i = 0; i < count; i++)
		if (ranges[i].family == family->number && !is_covered(ranges, count, i))
			buffer_printf(&elements, "%s%s", elements.len ? ", " : "",
				      cidr_text(&ranges[i]));
	return elements;
}

void tap_sets_replace(struct buffer *out, const struct node *node, const char *name,
		      const struct cidr *ranges, unsigned count)
{
	for_each(family, families) {
		autobuffer struct buffer elements = list_elements(ranges, count, family);

		buffer_printf(out, "flush set inet %s %s%d\n", node->table, name, family->digit);
		if (elements.len)
			buffer_printf(out, "add element inet %s %s%d { %s }\n", node->table, name,
				      family->digit, elements.data);
	}
}

void tap_sets_put_list(struct buffer *out, const struct node *node, const char *tap,
		       const struct net_rule *rules, unsigned count, bool keeps_resolved)
{
	const struct list list = { out, node->table, tap, rules, rules + count };
	autofree struct cidr *open = xcalloc(count + 1, sizeof(*open));
	unsigned open_count = 0;

	declare_list(out, node, tap);
	put_filter(&list, OUT, "goto refuse");
	put_filter(&list, IN, "goto turn_away");
	put_leads(&list);
	for (const struct net_rule *rule = rules; rule < list.end; rule++)
		if (rule->action == NET_OPEN && !rule->port)
			open[open_count++] = rule->range;
	for_each(set, set_names) {
		autofree char *name = xasprintf("%s.%s", tap, *set);

		if (set == set_names || !keeps_resolved)
			tap_sets_replace(out, node, name, open, set == set_names ? open_count : 0);
	}
}

static struct buffer list_resolved(const struct net_rule *resolved, unsigned count,
				   const struct family *family, bool have_ports)
{
	struct buffer elements = { 0 };

	for (const struct net_rule *each = resolved; each < resolved + count; each++) {
		const struct net_rule *first = resolved;

		while (memcmp(first, each, sizeof(*each)) != 0)
			first++;
		if (first != each || each->range.family != family->number ||
		    !each->port == have_ports)
			continue;
		buffer_printf(&elements, "%s%s", elements.len ? ", " : "", cidr_text(&each->range));
		if (have_ports)
			buffer_printf(&elements, " . %u", each->port);
	}
	return elements;
}

/* Adding one that is there would leave its time as it is. */
void tap_sets_add_resolved(struct buffer *out, const struct node *node, const char *tap,
			   const struct net_rule *resolved, unsigned count)
{
	static const char *const verbs[] = { "add", "delete", "add" };

	for_each(family, families) {
		for (int have_ports = 0; have_ports < 2; have_ports++) {
			autobuffer struct buffer elements =
				list_resolved(resolved, count, family, have_ports);

			for (size_t i = 0; elements.len && i < ARRAY_SIZE(verbs); i++)
				buffer_printf(out, "%s element inet %s %s.%s%d { %s }\n", verbs[i],
					      node->table, tap, have_ports ? "ports" : "resolved",
					      family->digit, elements.data);
		}
	}
}

void tap_sets_remove_list(struct buffer *out, const struct node *node, const char *tap)
{
	declare_list(out, node, tap);
	for_each(way, way_names) {
		buffer_printf(out, "delete element inet %s lists_%s { \"%s\" }\n", node->table,
			      *way, tap);
		buffer_printf(out, "delete chain inet %s %s.%s\n", node->table, tap, *way);
	}
	for_each(family, families)
		for_each(set, set_names)
			buffer_printf(out, "delete set inet %s %s.%s%d\n", node->table, tap, *set,
				      family->digit);
}

void tap_sets_reset_counts(struct buffer *out, const struct node *node, const char *tap)
{
	static const char *const sets[] = { "blocked",	"forged",	"flows",	"new_flows",
					    "flows_in", "new_flows_in", "relay_packets" };

	for_each(set, sets) {
		buffer_printf(out, "add element inet %s %s { \"%s\" }\n", node->table, *set, tap);
		buffer_printf(out, "delete element inet %s %s { \"%s\" }\n", node->table, *set,
			      tap);
	}
}

uint64_t tap_sets_count(const struct node *node, const char *tap, const char *set)
{
	autofree char *command =
		xasprintf("get element inet %s %s { \"%s\" }", node->table, set, tap);
	struct error ignored;
	const char *found = strstr(nft_run(command, &ignored) ?: "", "packets ");

	return found ? strtoull(found + strlen("packets "), NULL, 10) : 0;
}
