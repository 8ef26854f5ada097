/* A set of addresses, as ranges of which none holds another. */
#pragma once

#include "lib/net/cidr.h"

struct cidr_list {
	struct cidr *all;
	unsigned count;
};

#define autocidrs __attribute__((cleanup(cidr_list_free)))

/* A range that is none changes nothing. */
void cidr_list_add(struct cidr_list *list, const struct cidr *range);
struct cidr_list cidr_list_copy(const struct cidr_list *list);
/* Whether every address of the range is in the set. */
bool cidr_list_covers(const struct cidr_list *list, const struct cidr *range);
void cidr_list_free(struct cidr_list *list);
