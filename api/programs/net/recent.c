#include "api/programs/net/recent.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

struct recent_address {
	struct net_rule address;
	uint64_t expires_ns;
};

static void drop(struct recent *recent, unsigned index)
{
	recent->count--;
	memmove(&recent->all[index], &recent->all[index + 1],
		(recent->count - index) * sizeof(*recent->all));
}

static void add_one(struct recent *recent, const struct net_rule *address)
{
	unsigned index = 0;

	while (index < recent->count &&
	       memcmp(&recent->all[index].address, address, sizeof(*address)) != 0)
		index++;
	if (index < recent->count)
		drop(recent, index);
	else if (recent->count == NET_RESOLVED_MAX)
		drop(recent, 0);
	else
		recent->all = xrealloc(recent->all, (recent->count + 1) * sizeof(*recent->all));
	recent->all[recent->count++] =
		(struct recent_address){ *address,
					 clock_now_ns() + NET_RESOLVED_SECONDS * NS_PER_S };
}

/* The daemon lists the newest first. */
void recent_add(struct recent *recent, const struct net_rule *addresses, unsigned count)
{
	while (count--)
		add_one(recent, &addresses[count]);
}

unsigned recent_list(const struct recent *recent, struct net_rule addresses[NET_RESOLVED_MAX])
{
	uint64_t now = clock_now_ns();
	unsigned count = 0;

	for (unsigned i = 0; i < recent->count; i++)
		if (recent->all[i].expires_ns > now)
			addresses[count++] = recent->all[i].address;
	return count;
}

void recent_free(struct recent *recent)
{
	free(recent->all);
	*recent = (struct recent){ 0 };
}
