#include "api/programs/net/tap_sets.h"

#include "api/programs/net/nft.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

#define RESOLVED_MAX 8192

static const struct family {
	int number, digit;
	const char *header;
} families[] = { { AF_INET, 4, "ip" }, { AF_INET6, 6, "ip6" } };

static const struct direction {
	const char *name, *far_end;
} directions[] = { { "out", "daddr" }, { "in", "saddr" } };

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
	}
	for_each(direction, directions) {
		buffer_printf(out, "add chain inet %s %s.%s\n", node->table, tap, direction->name);
		buffer_printf(out, "flush chain inet %s %s.%s\n", node->table, tap,
			      direction->name);
		buffer_printf(out, "add element inet %s lists_%s { \"%s\" : jump %s.%s }\n",
			      node->table, direction->name, tap, tap, direction->name);
	}
}

static void add_rules(struct buffer *out, const struct node *node, const char *tap,
		      const struct direction *direction, const struct family *family)
{
	autofree char *start =
		xasprintf("add rule inet %s %s.%s", node->table, tap, direction->name);
	autofree char *address = xasprintf("%s %s", family->header, direction->far_end);

	buffer_printf(out, "%s %s @%s.allowed%d accept\n", start, address, tap, family->digit);
	buffer_printf(out, "%s %s @%s.resolved%d update @%s.resolved%d { %s } accept\n", start,
		      address, tap, family->digit, tap, family->digit, address);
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

void tap_sets_allow(struct buffer *out, const struct node *node, const char *tap,
		    const struct cidr *ranges, unsigned count, bool keeps_resolved)
{
	autofree char *allowed = xasprintf("%s.allowed", tap);
	autofree char *resolved = xasprintf("%s.resolved", tap);

	declare_list(out, node, tap);
	for_each(family, families)
		for_each(direction, directions)
			add_rules(out, node, tap, direction, family);
	tap_sets_replace(out, node, allowed, ranges, count);
	if (!keeps_resolved)
		tap_sets_replace(out, node, resolved, NULL, 0);
}

/* Adding one that is there would leave its time as it is. */
void tap_sets_add_resolved(struct buffer *out, const struct node *node, const char *tap,
			   const struct cidr *addresses, unsigned count)
{
	static const char *const verbs[] = { "add", "delete", "add" };

	for_each(family, families) {
		autobuffer struct buffer elements = list_elements(addresses, count, family);

		for (size_t i = 0; elements.len && i < ARRAY_SIZE(verbs); i++)
			buffer_printf(out, "%s element inet %s %s.resolved%d { %s }\n", verbs[i],
				      node->table, tap, family->digit, elements.data);
	}
}

void tap_sets_remove_list(struct buffer *out, const struct node *node, const char *tap)
{
	declare_list(out, node, tap);
	for_each(direction, directions) {
		buffer_printf(out, "delete element inet %s lists_%s { \"%s\" }\n", node->table,
			      direction->name, tap);
		buffer_printf(out, "delete chain inet %s %s.%s\n", node->table, tap,
			      direction->name);
	}
	for_each(family, families) {
		buffer_printf(out, "delete set inet %s %s.allowed%d\n", node->table, tap,
			      family->digit);
		buffer_printf(out, "delete set inet %s %s.resolved%d\n", node->table, tap,
			      family->digit);
	}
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
