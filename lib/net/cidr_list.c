#include "lib/net/cidr_list.h"

#include <stdlib.h>

#include "lib/base/alloc.h"

void cidr_list_add(struct cidr_list *list, const struct cidr *range)
{
	unsigned kept = 0;

	if (!range->family || cidr_list_covers(list, range))
		return;
	for (unsigned i = 0; i < list->count; i++)
		if (!cidr_contains(range, &list->all[i]))
			list->all[kept++] = list->all[i];
	list->all = xrealloc(list->all, (kept + 1) * sizeof(*range));
	list->all[kept] = *range;
	list->count = kept + 1;
}

struct cidr_list cidr_list_copy(const struct cidr_list *list)
{
	struct cidr_list copy = { xcalloc(list->count + 1, sizeof(struct cidr)), list->count };

	for (unsigned i = 0; i < list->count; i++)
		copy.all[i] = list->all[i];
	return copy;
}

bool cidr_list_covers(const struct cidr_list *list, const struct cidr *range)
{
	struct cidr lower = *range, upper;
	bool has_part = false;

	for (unsigned i = 0; i < list->count; i++) {
		if (cidr_contains(&list->all[i], range))
			return true;
		has_part |= cidr_contains(range, &list->all[i]);
	}
	if (!has_part)
		return false;
	/* Smaller ranges may add up to it. */
	lower.bits++;
	upper = lower;
	upper.bytes[range->bits / 8] |= 0x80 >> range->bits % 8;
	return cidr_list_covers(list, &lower) && cidr_list_covers(list, &upper);
}

void cidr_list_free(struct cidr_list *list)
{
	free(list->all);
	*list = (struct cidr_list){ 0 };
}
