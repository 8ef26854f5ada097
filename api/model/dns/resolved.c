#include "api/model/dns/resolved.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define RECENT_NS (30 * NS_PER_S)

struct resolved_entry {
	LIST_ENTRY(resolved_entry) link;
	struct cidr address;
	uint64_t added_ns;
	unsigned attachment;
	char name[];
};

static struct resolved_entry *find(const struct resolved *resolved, const char *name,
				   const struct cidr *address)
{
	struct resolved_entry *entry;

	LIST_FOREACH(entry, &resolved->entries, link)
		if (cidr_equal(&entry->address, address) && text_equal(entry->name, name))
			break;
	return entry;
}

static void keep_newest(struct resolved *resolved, unsigned count)
{
	for (struct resolved_entry *next, *entry = LIST_FIRST(&resolved->entries); entry;
	     entry = next) {
		next = LIST_NEXT(entry, link);
		if (count) {
			count--;
			continue;
		}
		LIST_REMOVE(entry, link);
		free(entry);
	}
}

void resolved_add(struct resolved *resolved, const char *name,
		  const struct dns_addresses *addresses, unsigned attachment)
{
	for (unsigned i = 0; i < addresses->count; i++) {
		struct resolved_entry *entry = find(resolved, name, &addresses->all[i]);

		if (entry)
			LIST_REMOVE(entry, link);
		else
			entry = xcalloc(1, sizeof(*entry) + strlen(name) + 1);
		*entry = (struct resolved_entry){ .address = addresses->all[i],
						  clock_now_ns(),
						  attachment };
		memcpy(entry->name, name, strlen(name) + 1);
		LIST_INSERT_HEAD(&resolved->entries, entry, link);
	}
	keep_newest(resolved, NET_RESOLVED_MAX);
}

bool resolved_has_all(const struct resolved *resolved, const char *name,
		      const struct dns_addresses *addresses, unsigned attachment)
{
	for (unsigned i = 0; i < addresses->count; i++) {
		const struct resolved_entry *entry = find(resolved, name, &addresses->all[i]);

		if (!entry || entry->attachment != attachment ||
		    clock_now_ns() - entry->added_ns > RECENT_NS)
			return false;
	}
	return true;
}

unsigned resolved_list(const struct resolved *resolved, const struct net_policy *policy,
		       struct net_rule rules[NET_RESOLVED_MAX])
{
	struct resolved_entry *entry;
	unsigned count = 0;

	LIST_FOREACH(entry, &resolved->entries, link)
		policy_open_address(policy, entry->name, &entry->address, rules, &count);
	return count;
}

void resolved_free(struct resolved *resolved)
{
	keep_newest(resolved, 0);
}
