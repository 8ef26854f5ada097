/*
 * What this machine reaches without a router: its own addresses, their prefixes, its gateways, and
 * whatever any routing table sends straight onto a link with neighbours. All give -1 with errno.
 */
#pragma once

#include "lib/net/cidr_list.h"

int attached_add_to(struct cidr_list *list);

struct attached_watch {
	int fd;		       /* readable when there may be a change */
	struct cidr_list base; /* the caller's. Changes within these ranges cost nothing */
	struct cidr_list all;  /* those, and the attached ones */
	bool is_stale;
};

/* Takes base over. */
int attached_watch_open(struct attached_watch *watch, struct cidr_list base);
/* Does not block. Gives 1 if all has changed. After a failure, the next call tries again. */
int attached_watch_update(struct attached_watch *watch);
